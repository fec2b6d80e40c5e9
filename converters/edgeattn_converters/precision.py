"""A lowered graph in a precision, for converters that read the precision off the graph."""

from torch.fx import Graph

from edgeattn.lowering.forms import FORMS
from edgeattn.lowering.half import in_half_precision
from edgeattn.quantization.qdq import with_qdq
from edgeattn.targets import Precision, Target


def in_precision(graph: Graph, precision: Precision, target: Target) -> Graph:
    if precision == "int8":
        return with_qdq(graph, FORMS[target])
    return in_half_precision(graph) if precision == "fp16" else graph
