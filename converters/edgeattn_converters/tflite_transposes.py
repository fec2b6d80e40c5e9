"""Cancels the transposes that quantize/dequantize pairs hid from the converter's optimiser."""

from typing import Any

import numpy as np

from edgeattn_converters.tflite_file import Op, TfliteFile
from edgeattn_converters.tflite_repairs import reshaped


class _Sinking:
    """Moves each transpose past pads, slices and concatenations, until it meets another."""

    def __init__(self, file: TfliteFile) -> None:
        self.file = file
        # For each transposed tensor, its source and the order of its axes.
        self.turned: dict[int, tuple[int, list[int]]] = {}

    def transpose(self, source: int, order: list[int], output: int) -> Any:
        self.turned[output] = source, order
        moved = [axis for axis in order if self.file.shape(source)[axis] > 1]
        if moved == sorted(moved):
            return reshaped(self.file, source, output)
        permutation = self.file.add_constant(np.array(order, np.int32))
        return self.file.operator(Op.TRANSPOSE, [source, permutation], output, version=2)

    def __call__(self, file: TfliteFile, operator: Any) -> list[Any] | None:
        code, inputs, output = file.code(operator), operator.inputs, operator.outputs[0]
        if (
            code not in (Op.TRANSPOSE, Op.PAD, Op.SLICE, Op.CONCATENATION)
            or len(file.shape(output)) > 4
        ):
            return None
        count = len(inputs) if code == Op.CONCATENATION else 1
        tables = [
            t for index in inputs[count:] if (t := file.constant(index, np.int32)) is not None
        ]
        if len(tables) < len(inputs) - count:
            return None
        if code == Op.TRANSPOSE:
            source, order = self.turned.get(inputs[0], (inputs[0], list(range(len(tables[0])))))
            return [self.transpose(source, [order[axis] for axis in tables[0]], output)]
        turned = [self.turned[tensor] for tensor in inputs[:count] if tensor in self.turned]
        # Only the converter's own way out of channels-last; ours are there for a reason.
        if len(turned) < count or any(order != [0, 3, 1, 2] for _, order in turned):
            return None
        back = [0, 2, 3, 1]
        operator.inputs = [source for source, _ in turned] + [
            file.add_constant(t[back]) for t in tables
        ]
        operator.outputs = [file.add_tensor(output, [file.shape(output)[axis] for axis in back])]
        if code == Op.CONCATENATION:
            operator.builtinOptions.axis = turned[0][1][operator.builtinOptions.axis]
        return [operator, self.transpose(operator.outputs[0], turned[0][1], output)]


def cancel_transposes(file: TfliteFile) -> None:
    file.rewrite(_Sinking(file))
