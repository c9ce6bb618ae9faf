"""The public names of one JAX release."""

import re
from functools import cached_property
from importlib import metadata
from pathlib import Path

from jax_releases.reading import Binding, Module, Signature, read

_NOT_PUBLIC = re.compile(r"\._|\.(tests|examples|tools)\b|_test$|_pb2$")
_MAX_HOPS = 20


class Release:
    """`folder` holds the `jax` package."""

    def __init__(self, version: str, folder: Path) -> None:
        self.version = version
        self._folder = folder
        self._starred: dict[str, dict[str, Binding]] = {}
        self._modules: dict[str, Module] = {}
        self.files: dict[str, Path] = {}
        for path in sorted((folder / "jax").rglob("*.py")):
            parts = path.relative_to(folder).with_suffix("").parts
            self.files[".".join(parts).removesuffix(".__init__")] = path
        self._packages = {name.rpartition(".")[0] for name in self.files} - {""}

    @cached_property
    def oldest_python(self) -> str:
        (installed,) = metadata.distributions(name="jax", path=[str(self._folder)])
        return installed.metadata["Requires-Python"].removeprefix(">=")

    def source(self, name: str) -> str:
        return self.files[name].read_text("utf-8") if name in self.files else ""

    def module(self, name: str) -> Module | None:
        """None if importing it fails."""
        if name not in self.files and name not in self._packages:
            return None
        if name not in self._modules:
            is_package = name in self._packages or self.files[name].stem == "__init__"
            self._modules[name] = read(self.source(name), name, is_package)
        return None if self._modules[name].is_broken else self._modules[name]

    @cached_property
    def public_modules(self) -> set[str]:
        names = {*self.files, *self._packages}
        return {name for name in names if not _NOT_PUBLIC.search(name) and self.module(name)}

    @cached_property
    def offered(self) -> set[str]:
        """The modules, and the names in them that are meant for users."""
        found = set(self.public_modules)
        for name in self.public_modules:
            for each, binding in self._bindings(name).items():
                if binding.is_offered and not each.startswith("_"):
                    found.add(f"{name}.{each}")
        return found

    def has(self, name: str) -> bool:
        """Whether using the name may work. When in doubt, it does."""
        owner, _, last = name.rpartition(".")
        if self.module(name):
            return True
        if self.module(owner):
            return last in self._bindings(owner) or self._is_open(owner)
        if not owner or not self.has(owner):
            return False
        moved = self.origin(owner)  # no longer a module, but perhaps another name for one
        return not self.module(moved) or self.has(f"{moved}.{last}")

    def is_loaded_with_jax(self, name: str) -> bool:
        """Whether `import jax` is enough to reach a module."""
        owner, _, last = name.rpartition(".")
        if not owner or re.search(rf"^(import|from) {name}\b", self.source("jax"), re.MULTILINE):
            return True
        return last in self._bindings(owner) and self.is_loaded_with_jax(owner)

    def origin(self, name: str) -> str:
        """Where a name is defined. Two names with one origin are the same object."""
        for _ in range(_MAX_HOPS):
            owner, _, last = name.rpartition(".")
            if self.module(name) or not name.startswith("jax."):
                break
            if self.module(owner):
                target = self._bindings(owner).get(last, Binding()).target
            else:
                target = f"{self.origin(owner)}.{last}"
            if target in ("", name):
                break
            name = target
        return name

    def signature(self, name: str) -> Signature | None:
        owner, _, last = self.origin(name).rpartition(".")
        return self._bindings(owner).get(last, Binding()).signature

    def _bindings(self, name: str) -> dict[str, Binding]:
        module = self.module(name)
        if module is None or not module.stars:
            return module.bindings if module else {}
        if name not in self._starred:
            self._starred[name] = {
                each: Binding(f"{source}.{each}", binding.is_offered and module.is_facade)
                for source in module.stars
                for each, binding in self._bindings(source).items()
            } | module.bindings
        return self._starred[name]

    def _is_open(self, name: str) -> bool:
        """Whether it gets names in a way that cannot be read."""
        module = self.module(name)
        if module is None:
            return True
        return module.is_hooked or any(map(self._is_open, module.stars))
