"""A subpackage must not take the place of a public name."""

import importlib
import inspect
import pkgutil

import howsure


def test_importing_every_module_leaves_the_public_names_as_they_were():
    public = {name: getattr(howsure, name) for name in howsure.__all__}
    for module in pkgutil.walk_packages(howsure.__path__, "howsure."):
        if module.name != "howsure.__main__":
            importlib.import_module(module.name)
    assert [name for name in public if getattr(howsure, name) is not public[name]] == []
    assert [name for name in public if inspect.ismodule(public[name])] == []
