import subprocess

from support.projects import HEADRACE


def test_a_disk_that_takes_no_more_gives_one_line(sandbox):
    # Under the limit, Python would cut its own bytecode files short.
    script = 'ulimit -f 1; PYTHONDONTWRITEBYTECODE=1 exec "$0" run'
    done = subprocess.run(["sh", "-c", script, HEADRACE], cwd=sandbox.root, capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith("Error: cannot write") and "see that the disk has room" in line
