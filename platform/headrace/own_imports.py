"""Imports the modules of `defs/` from given texts, so that an earlier state of the folder can load too."""

import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType

FOLDER = "defs"
# Each file's bytes, by its path in the project. They are decoded as Latin-1, which keeps any encoding.
Texts = dict[Path, str]


def module_name(file: Path) -> str:
    return ".".join(file.with_suffix("").parts).removesuffix(".__init__")


class _TextLoader(SourceFileLoader):
    """Runs a text under its file's real path, so that `__file__` still finds the files beside it."""

    def __init__(self, name: str, path: Path, text: str) -> None:
        super().__init__(name, str(path))
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text.encode("latin-1"), self.path, "exec", dont_inherit=True)


class _TextFinder(MetaPathFinder):
    def __init__(self) -> None:
        self.root = Path()
        self.texts: Texts = {}

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        for file, text in self.texts.items():
            if module_name(file) == fullname:
                loader = _TextLoader(fullname, self.root / file, text)
                return spec_from_file_location(fullname, loader.path, loader=loader)
        return None


_finder = _TextFinder()


def import_from(root: Path, texts: Texts) -> None:
    """From now on `defs.*` comes from these texts. Modules that came from other texts are forgotten."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    if (_finder.root, _finder.texts) != (root, texts):
        _finder.root, _finder.texts = root, texts
        for name in [name for name in sys.modules if name.partition(".")[0] == FOLDER]:
            del sys.modules[name]
