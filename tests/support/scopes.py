"""Scopes for synthetic traces. Pass a list of them, outermost first, as `scopes` to launch() or capture()."""

KINDS = ["unknown", "operator", "module", "user", "backward_node", "compiled_region", "fusion"]
PHASES = ["unknown", "forward", "backward", "recomputation", "optimizer"]


def module(path, class_name, root_class="Model", **root_name):
    return {"kind": "module", "name": path, "class_name": class_name, "root_class": root_class, **root_name}


def operator(name, *inputs):
    return {"kind": "operator", "name": name, "inputs": list(inputs)}


def user_scope(name, phase=None):
    return {"kind": "user", "name": name} | ({"phase": phase} if phase else {})


def backward_node(name, forward=(), stack=()):
    """forward is the scopes of the operator that made it, and stack that operator's."""
    return {"kind": "backward_node", "name": name, "phase": "backward", "forward": forward, "stack": stack}


def compiled_region(name):
    return {"kind": "compiled_region", "name": name}


def fusion(operators, stacks=(), modules=(), backward=False):
    facts = {"operators": operators, "stacks": stacks, "modules": list(modules), "backward": backward}
    return {"kind": "fusion", "name": "+".join(operators), "fusion": facts, "phase": PHASES[1 + backward]}


def add_scopes(process, scopes, value_of):
    """Returns the ids of the innermost scope and of its module. Phases hold inwards."""
    parent, module_id, phase = 0, 0, "unknown"
    for scope in scopes:
        fields = dict(scope)
        is_module = scope["kind"] == "module"
        phase = scope.get("phase", "forward" if is_module and phase == "unknown" else phase)
        if "inputs" in scope:
            fields["inputs"] = process.entry(
                "arguments", values=[value_of(value) for value in scope["inputs"]]
            )
        if "forward" in scope:
            fields["forward"], module_id = add_scopes(process, scope["forward"], value_of)
            fields["forward_stack"] = process.stack_id(fields.pop("stack"))
        if "fusion" in scope:
            fields["fusion"] = scope["fusion"] | {
                "stacks": [*map(process.stack_id, scope["fusion"]["stacks"])]
            }
        fields |= {"kind": KINDS.index(scope["kind"]), "phase": PHASES.index(phase)}
        parent = process.entry("scopes", parent=parent, module=0 if is_module else module_id, **fields)
        module_id = parent if is_module else module_id
    return parent, module_id
