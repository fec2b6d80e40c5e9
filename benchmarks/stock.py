"""Each vendor's documented recipe, with nothing of ours in between."""

import copy

import torch
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


def _calibrated(model, example, quantizer, calibration, **options):
    prepared = prepare_pt2e(torch.export.export(model, example).module(), quantizer)
    for inputs in calibration:
        prepared(*inputs)
    return convert_pt2e(prepared, **options)


def _litert(model, example, path, calibration):
    import litert_torch
    from litert_torch.quantize import pt2e_quantizer, quant_config

    if calibration is None:
        litert_torch.convert(model, example).export(str(path))
        return
    config = pt2e_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = pt2e_quantizer.PT2EQuantizer().set_global(config)
    quantized = _calibrated(model, example, quantizer, calibration, fold_quantize=False)
    options = quant_config.QuantConfig(pt2e_quantizer=quantizer)
    litert_torch.convert(quantized, example, quant_config=options).export(str(path))


def _executorch(model, example, path, calibration):
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    from executorch.exir import to_edge_transform_and_lower

    if calibration is not None:
        config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
        quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
        model = _calibrated(model, example, quantizer, calibration)
    program = torch.export.export(model, example)
    edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    path.write_bytes(edge.to_executorch().buffer)


def _onnx(model, example, path, calibration):
    from onnxruntime import quantization

    names = [f"input_{index}" for index in range(len(example))]
    torch.onnx.export(model, example, path, input_names=names, external_data=False, verbose=False)
    if calibration is None:
        return

    class Reader(quantization.CalibrationDataReader):
        feeds = (dict(zip(names, (x.numpy() for x in xs), strict=True)) for xs in calibration)

        def get_next(self):
            return next(self.feeds, None)

    quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
    quantization.quantize_static(path, path, Reader(), per_channel=True)


@torch.no_grad()
def export_stock(model, example, target, path, calibration=None):
    """int8 if there is calibration data, and otherwise fp32."""
    model = copy.deepcopy(model).eval()
    model(*example)
    recipe = {"litert": _litert, "executorch": _executorch, "onnx": _onnx}[target]
    recipe(model, example, path, calibration)
