"""The light model's training step against plain PyTorch, and its prediction against ONNX Runtime."""

import onnxruntime
import pytest
import torch
import torch.nn.functional as F
from plain_model import plain_model

from wptfast.models import create_model

CLASSES, WINDOW = 10, 1024


def light_model():
    torch.manual_seed(0)
    return create_model("light", num_classes=CLASSES)


# How to get each contender from the model, and its optimiser's options.
TRAINERS = {
    "plain": (plain_model, {}),
    "plain, fused Adam": (plain_model, {"fused": True}),
    "torch.compile": (lambda model: torch.compile(plain_model(model)), {}),
    "wptfast, fused Adam": (lambda model: model, {"fused": True}),
}


@pytest.mark.parametrize("contender", TRAINERS)
def test_step(benchmark, contender):
    benchmark.group = "light model, one training step at batch 32"
    prepare, options = TRAINERS[contender]
    model = prepare(light_model())
    optimizer = torch.optim.Adam(model.parameters(), **options)
    windows, labels = torch.randn(32, WINDOW), torch.randint(CLASSES, (32,))

    def step():
        optimizer.zero_grad()
        loss = F.cross_entropy(model(windows), labels)
        loss.backward()
        optimizer.step()
        return loss

    first = step().item()
    assert benchmark.pedantic(step, rounds=300, warmup_rounds=20).item() < first


def with_torch(model, windows):
    return lambda: model(windows)


def with_frozen(model, windows):
    frozen = model.frozen()
    return lambda: frozen(windows)[0]


def with_onnx_runtime(model, windows):
    """Exports for this very batch size, which lets the runtime plan everything ahead."""
    program = torch.onnx.export(model.eval(), (windows,), input_names=["windows"], verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options)
    feed = {"windows": windows.numpy()}
    return lambda: session.run(None, feed)[0]


PREDICTORS = {
    "plain": lambda model, windows: with_torch(plain_model(model).eval(), windows),
    "ONNX Runtime, the model": with_onnx_runtime,
    "ONNX Runtime, the plain model": lambda model, windows: with_onnx_runtime(plain_model(model), windows),
    "wptfast, the model": with_torch,
    "wptfast, frozen": with_frozen,
}


@pytest.mark.parametrize("batch", [1, 1000])
@pytest.mark.parametrize("contender", PREDICTORS)
def test_prediction(benchmark, contender, batch):
    benchmark.group = f"light model, prediction at batch {batch}"
    model, windows = light_model().eval(), torch.randn(batch, WINDOW)
    predict = PREDICTORS[contender](model, windows)
    with torch.inference_mode():
        logits = benchmark(predict)
        torch.testing.assert_close(torch.as_tensor(logits), plain_model(model).eval()(windows), atol=1e-4, rtol=1e-4)
