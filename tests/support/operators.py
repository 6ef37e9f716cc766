"""Reads the scopes of a Recording's launches and graph nodes."""

import json
from types import SimpleNamespace
from typing import Any

Entry = SimpleNamespace


def kind_of(scope: Entry) -> str:
    return str(scope.kind).removeprefix("SCOPE_KIND_").lower()


def phase_of(scope: Entry) -> str:
    return str(scope.phase).removeprefix("SCOPE_PHASE_").lower()


def chain(scope: Entry | None, kind: str | None = None) -> list[Entry]:
    """Outermost first."""
    scopes = []
    while scope:
        scopes.append(scope)
        scope = scope.parent
    return [scope for scope in reversed(scopes) if kind in (None, kind_of(scope))]


def names(scope: Entry | None, kind: str | None = None) -> list[str]:
    return [str(outer.name) for outer in chain(scope, kind)]


def path_of(scope: Entry) -> str | None:
    module = scope if kind_of(scope) == "module" else scope.module
    return str(module.name) if module else None


def inputs_of(scope: Entry) -> list[Any]:
    """A tensor is its type, shape and strides. Zero, false and none all read as 0."""
    return [
        (value.tensor.dtype.removeprefix("torch."), value.tensor.shape, value.tensor.stride)
        if value.tensor
        else value.integers.values
        if value.integers
        else json.loads(value.json)
        if value.json
        else value.integer or value.boolean
        for value in (scope.inputs.values if scope.inputs else [])
    ]
