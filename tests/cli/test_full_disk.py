import resource
import signal


def test_a_disk_that_takes_no_more_gives_one_line(sandbox):
    def allow_only_small_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    [line] = sandbox.cli("run", status=1, preexec_fn=allow_only_small_files).stderr.splitlines()
    assert line.startswith("Error: cannot write") and "see that the disk has room" in line
