"""Per task: the processing that goes into the graph, the loss and the metric."""

from edgeattn.manifest import TaskName
from edgeattn.tasks.classification import Classification
from edgeattn.tasks.detection import Detection
from edgeattn.tasks.inpainting import Inpainting
from edgeattn.tasks.segmentation import Segmentation
from edgeattn.tasks.task import Task

TASKS: dict[TaskName | None, Task] = {
    "classification": Classification(),
    "inpainting": Inpainting(),
    "detection": Detection(),
    "segmentation": Segmentation(),
}
