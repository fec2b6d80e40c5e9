"""model -> torch.export -> lower -> convert -> verify -> bundle."""

import math
import shutil
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import mkdtemp

import torch
from torch import Tensor, nn
from torch.fx import Graph

from edgeattn.deploy import blame
from edgeattn.deploy.cases import describe, run_cases
from edgeattn.deploy.limits import LIMITS, Judge, golden_limits
from edgeattn.deploy.publish import LOG, publishing
from edgeattn.errors import ConversionError, InputError, VerificationError, first_line
from edgeattn.lowering import lower_for, lower_shared
from edgeattn.lowering.capture import Flat
from edgeattn.lowering.forms import FORMS
from edgeattn.lowering.graph import copy_graph, evaluate
from edgeattn.manifest import FORMAT, FORMAT_VERSION, About, Blob, Check, Manifest, ModelFile, Variant
from edgeattn.parity import Arrays, compare, describe_failures, with_limits_of
from edgeattn.quiet import quiet
from edgeattn.runtime import open_session
from edgeattn.runtime.golden import write_case
from edgeattn.targets import TARGETS, Precision, Target
from edgeattn.tasks import TASKS
from edgeattn_converters import load_converter

GOLDEN_CASES = 3

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Shaped:
    """A model's inputs at one size."""

    example: Sequence[Tensor]
    verify_inputs: Iterable[object] | None = None
    calibration: Iterable[object] | None = None


@dataclass(frozen=True)
class Job:
    model: nn.Module
    about: About
    sizes: Sequence[Shaped]
    targets: Sequence[Target]
    precision: Precision = "fp32"
    min_snr_db: float | None = None

    @property
    def checks_accuracy(self) -> bool:
        return self.min_snr_db != 0 and (self.precision == "fp32" or not self.about.untrained)


def _judged(judge: Judge, actual: Sequence[Arrays]) -> tuple[Check, ...]:
    return judge.judge(compare(judge.signature, judge.cases.inputs, judge.cases.expected, actual))


def _explain(graph: Graph, target: Target, judge: Judge, checks: Sequence[Check]) -> str:
    """Which stage lost the accuracy, and at which layer."""
    cases = judge.cases.inputs
    lowered = [[y.numpy() for y in evaluate(graph, list(map(torch.from_numpy, x)))] for x in cases]
    if describe_failures(_judged(judge, lowered)):
        return "PyTorch is as far off on the lowered graph, before any converter has seen it"
    floors = [c.limit for c in checks if c.metric == "snr_db" and c.limit and not c.passed]
    floor = max(floors, default=LIMITS[judge.precision]["snr_db"])
    with suppress(Exception):
        return f"it goes wrong at {blame.first_wrong(graph, target, judge.precision, cases[0], floor)}"
    return "the converter does not allow its layers to be probed"


def _export_file(graph: Graph, target: Target, judge: Judge, path: Path, progress: Progress) -> ModelFile:
    title, cases = TARGETS[target].title, judge.cases
    try:
        progress(f"converting to {title}")
        load_converter(target)(copy_graph(graph), judge.signature, judge.precision, path)
        progress(f"verifying {path.name}")
        session = open_session(path, target, judge.signature)
        actual = [session.run(case) for case in cases.inputs]
    except (OSError, MemoryError):
        raise
    except Exception as error:
        traceback.print_exc()
        progress(f"finding the operation that {title} refuses")
        culprit = blame.first_refused(graph, target, judge.precision, cases.inputs[0])
        raise ConversionError(f"{title} cannot take {culprit or 'the model'}: {first_line(error)}") from error

    checks = _judged(judge, actual)
    if failures := describe_failures(checks):
        progress(f"finding the layer at which {path.name} goes wrong")
        cause = _explain(graph, target, judge, checks)
        raise VerificationError(f"the {title} file fails verification: {failures}; {cause}")
    few = [items[:GOLDEN_CASES] for items in (cases.inputs, cases.expected, actual)]
    golden = golden_limits(with_limits_of(compare(judge.signature, *few), checks))
    runner = session.runner
    return ModelFile(target, Blob.of(path.parent, path.name), runner.method, runner.placement(), checks, golden)


def _export_variant(job: Job, shaped: Shaped, folder: Path, progress: Progress) -> Variant:
    progress("running the model in PyTorch")
    model = Flat(job.model, shaped.example)
    task = TASKS.get(job.about.task)
    signature = describe(model, (task.inputs, task.outputs) if task else None)
    cases = run_cases(model, shaped.verify_inputs)
    judge = Judge(model, signature, cases, job.precision, job.min_snr_db, job.checks_accuracy)

    progress("lowering")
    shared = lower_shared(model)
    judge.require_testable()

    stem = "model" + ("-{}x{}".format(*signature.size) if len(job.sizes) > 1 else "")
    files = []
    for target in job.targets:
        path = folder / (stem + TARGETS[target].suffix)
        files.append(_export_file(lower_for(shared, FORMS[target]), target, judge, path, progress))
    pairs = zip(cases.inputs[:GOLDEN_CASES], cases.expected, strict=False)
    golden = tuple(write_case(folder, f"{stem}-{i}", *pair) for i, pair in enumerate(pairs))
    return Variant(signature, golden, tuple(files))


@torch.no_grad()
def export_bundle(job: Job, out: Path, progress: Progress) -> None:
    if job.min_snr_db is not None and not 0 <= job.min_snr_db < math.inf:
        raise InputError(f"min_snr_db must be 0 or more, not {job.min_snr_db}")
    if job.precision == "int8":
        raise InputError("int8 export is not available yet: choose fp32 or fp16")
    packages = ["edgeattn", "torch", *(name for t in job.targets for name in TARGETS[t].packages)]
    with publishing(out) as folder:
        try:
            with quiet(folder / LOG):
                variants = [_export_variant(job, shaped, folder, progress) for shaped in job.sizes]
        except ConversionError as error:
            kept = shutil.copy(folder / LOG, mkdtemp(prefix="edgeattn-"))
            raise ConversionError(f"{error} (full log: {kept})") from error
        tools = {name: version(name) for name in packages}
        Manifest(
            FORMAT, FORMAT_VERSION, job.about, job.precision, job.checks_accuracy, tuple(variants), tools
        ).write(folder)
