"""Seeded damage to valid models: nonsense attributes, shapes, types and wiring."""

import copy
import random
import re

import numpy as np
import onnx
from onnx import AttributeProto, helper, numpy_helper

from tenon.models.graph import all_graphs

NUMBERS = [0, 0, 1, 1, -1, -1, 2, 3, -2, 5, -7, 64, 2**31, 2**62, 2**63 - 1, -(2**63)]
REALS = [0.0, -1.0, 0.5, 1e30, float("inf"), float("nan")]
TYPES = [np.float32, np.float64, np.float16, np.int64, np.int32, np.uint8, np.bool_]


def damaged(model, arrays, seed):
    """A copy of `model` with one to three faults. Small inputs become initializers."""
    dice = random.Random(seed)
    model = copy.deepcopy(model)
    arrays = {port.name: array for port, array in zip(model.graph.input, arrays, strict=True)}
    for _ in range(dice.choice([1, 1, 2, 3])):
        node = dice.choice(model.graph.node)
        fault = dice.choice([attribute, attribute, wiring, tensor, tensor, tensor, opset])
        fault(dice, model, node, arrays)
    return with_constants(model, arrays.values(), dice)


def damaged_anywhere(model, seed):
    """A copy of `model` with one or two faults in any of its graphs, ports or initializers."""
    dice = random.Random(seed)
    model = copy.deepcopy(model)
    for _ in range(dice.choice([1, 1, 2])):
        graph = dice.choice([it for it in all_graphs(model.graph) if it.node])
        node = dice.choice(graph.node)
        names = [port.name for port in [*graph.input, *graph.initializer]]
        names += [name for each in graph.node for name in each.output]
        if dice.random() < 0.5:
            dice.choice([declaration, declaration, initializer])(dice, graph)
        else:
            dice.choice([attribute, wiring, entry])(dice, model, node, names)
    return model


def with_constants(model, arrays, dice):
    """A copy of `model` whose inputs are like `arrays`; most small ones become initializers."""
    names = [port.name for port in model.graph.input]
    model = copy.deepcopy(model)
    del model.graph.input[:]
    for name, array in zip(names, arrays, strict=True):
        if array.size <= 8 and dice.random() < 0.9:
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        else:
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, kind, array.shape))
    return model


def attribute(dice, model, node, arrays):
    kinds = {it.name: it.type for it in node.attribute}
    if onnx.defs.has(node.op_type):
        known = onnx.defs.get_schema(node.op_type).attributes
        kinds |= {name: int(it.type) for name, it in known.items()}
    if not kinds:
        return
    name = dice.choice(sorted(kinds))
    old = next((it for it in node.attribute if it.name == name), None)
    numbers = list(old.ints) if old else [1] * dice.randint(1, 4)
    if old:
        node.attribute.remove(old)
    if kinds[name] == AttributeProto.INT:
        node.attribute.append(helper.make_attribute(name, dice.choice(NUMBERS)))
    elif kinds[name] == AttributeProto.FLOAT:
        node.attribute.append(helper.make_attribute(name, dice.choice(REALS)))
    elif kinds[name] == AttributeProto.INTS:
        at = dice.randint(0, len(numbers))
        numbers[at : at + dice.choice([0, 1, 1, 1])] = [dice.choice(NUMBERS)]
        node.attribute.add(name=name, type=AttributeProto.INTS, ints=numbers[dice.random() < 0.2 :])


def wiring(dice, model, node, arrays):
    names = dice.choice([node.input, node.input, node.output])
    if names and dice.random() < 0.4:
        del names[dice.randrange(len(names))]
    elif names is node.input:
        names.insert(dice.randint(0, len(names)), dice.choice(["", *arrays]))
    else:
        names.append(f"extra{len(names)}")


def tensor(dice, model, node, arrays):
    if not arrays:
        return
    name = dice.choice(list(arrays))
    array, shape = arrays[name].copy(), list(arrays[name].shape)
    how = dice.choice(["type", "shape", "shape", "value"])
    with np.errstate(all="ignore"):
        if how == "type":
            array = array.astype(dice.choice(TYPES))
        elif how == "value" and array.size:
            number = dice.choice(NUMBERS + REALS * (array.dtype.kind == "f"))
            array.flat[dice.randrange(array.size)] = np.array(number).astype(array.dtype)
        else:
            at = dice.randint(0, len(shape))
            shape[at : at + dice.choice([0, 1, 1, 9])] = dice.choice([[], [0], [0], [1], [3]])
            array = np.resize(array, shape)
    arrays[name] = array


def opset(dice, model, node, arrays):
    model.opset_import[0].version = dice.choice([0, 1, 6, 8, 10, 12, 17, 99])


def entry(dice, model, node, arrays):
    """Changes one entry of a list, or one number in a text, and so leaves the rest consistent."""
    if not node.attribute:
        return
    chosen = dice.choice(node.attribute)
    if chosen.ints:
        chosen.ints[dice.randrange(len(chosen.ints))] = dice.choice(NUMBERS)
    elif entries := chosen.floats or chosen.strings:
        del entries[dice.randrange(len(entries))]
    elif found := list(re.finditer(rb"\d+", chosen.s)):
        begin, end = dice.choice(found).span()
        chosen.s = b"%s%d%s" % (chosen.s[:begin], dice.choice(NUMBERS), chosen.s[end:])


def declaration(dice, graph):
    """Changes the type or the shape of an input, or the number of inputs or outputs."""
    how = dice.choice(["type", "rank", "extent", "extent", "open", "open", "count"])
    if how == "count" or not graph.input:
        if ports := dice.choice([graph.input, graph.output]):
            del ports[dice.randrange(len(ports))]
        return
    kind = dice.choice(graph.input).type.tensor_type
    dims = kind.shape.dim
    if how == "type":
        kind.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dice.choice(TYPES)))
    elif not dims or (how == "rank" and dice.random() < 0.5):
        dims.add(dim_value=dice.choice([1, 2]))
    elif how == "rank":
        del dims[dice.randrange(len(dims))]
    elif how == "extent":
        dice.choice(dims).dim_value = dice.choice(NUMBERS)
    else:
        dice.choice(dims).dim_param = dice.choice(["batch", "other", ""])


def initializer(dice, graph):
    if graph.initializer:
        chosen = dice.choice(graph.initializer)
        arrays = {chosen.name: numpy_helper.to_array(chosen)}
        tensor(dice, None, None, arrays)
        chosen.CopyFrom(numpy_helper.from_array(arrays[chosen.name], chosen.name))
