"""The helper's main program. The plugin puts SOURCES, the other modules' text, before it."""

import sys

# A file in the working directory must not stand in for a standard module.
first_path = list(sys.path)
sys.path[:] = [entry for entry in sys.path if entry]

from importlib.machinery import ModuleSpec  # noqa: E402


class Shipped:
    """Imports the helper's modules when they are first needed. One that only moves files needs few."""

    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name.partition(".")[0] != "muster_accelerate":
            return None
        return ModuleSpec(name, self, is_package=name not in self.sources)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: object) -> None:
        names = vars(module)
        exec(compile(self.sources.get(names["__name__"], ""), names["__name__"], "exec"), names)


sys.meta_path.append(Shipped(globals()["SOURCES"]))

from muster_accelerate.host.serve import serve  # noqa: E402

# Only a module's child comes back from serve. It then ends as any Python does.
serve(first_path)()
