"""Checks replies against the interface that the daemon serves."""

import re

SIMPLE = {"bool": (bool,), "int": (int,), "float": (int, float), "string": (str,), "object": (int, float, str, type(None))}


class Interface:
    def __init__(self, description):
        self.tokens = re.findall(r"->|\[\]|\[string\]|[\w.]+|\S", re.sub(r"#.*", "", description))[2:]
        self.types, self.replies = {}, {}
        while self.tokens:
            kind, name, first = self.tokens.pop(0), self.tokens.pop(0), self._type()
            if kind == "method":
                self.tokens.pop(0)
                self.replies[name] = self._type()
            else:
                self.types[name] = first

    def _type(self):
        token = self.tokens.pop(0)
        if token in ("?", "[]", "[string]"):
            return (token, self._type())
        if token != "(":
            return token
        fields = {}
        while (name := self.tokens.pop(0)) != ")":
            if name != ",":
                fields[name] = self.tokens.pop(0) and self._type() if self.tokens[0] == ":" else None
        return set(fields) if None in fields.values() else fields

    def check(self, kind, value, where):
        if isinstance(kind, set):
            assert value in kind, where
        elif isinstance(kind, dict):
            assert isinstance(value, dict) and set(value) <= set(kind), f"{where} has {set(value) - set(kind)}"
            for name, field in kind.items():
                self.check(field, value.get(name), f"{where}.{name}")
        elif isinstance(kind, tuple) and kind[0] == "?":
            if value is not None:
                self.check(kind[1], value, where)
        elif isinstance(kind, tuple):
            assert isinstance(value, list if kind[0] == "[]" else dict), where
            for item in value if kind[0] == "[]" else value.values():
                self.check(kind[1], item, f"{where}[]")
        elif kind in SIMPLE:
            assert type(value) in SIMPLE[kind], f"{where} is {value!r}"
        else:
            self.check(self.types[kind], value, where)
