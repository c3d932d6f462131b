"""Where a model goes and in which dtype. GPUs are described to the code, as there may be none."""

import json
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import howsure
from howsure import HowsureError
from howsure.models.hf import devices, models
from howsure.models.hf.models import SavedModel
from howsure.models.options import HfOptions
from tests import tiny
from tests.models.hf.random_models import causal, saved

GIB = 1 << 30


@pytest.fixture
def three_gpus(monkeypatch, tmp_path):
    monkeypatch.setattr(
        devices,
        "device_named",
        lambda name: torch.device("cuda" if name in (None, "auto") else name),
    )
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: (5 * (gpu + 1) * GIB, 80 * GIB))
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda i: SimpleNamespace(uuid=i))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    yield
    devices._claimed_gpu.cache_clear()


def dtype_of(folder, device="cuda"):
    return SavedModel(folder, HfOptions(device=device)).identity()["dtype"]


def without_dtype(folder, **more):
    config = json.loads(Path(folder, "config.json").read_text())
    del config["dtype"]
    Path(folder, "config.json").write_text(json.dumps(config | more))


def test_a_config_with_no_dtype_gets_that_of_its_weights():
    causal().bfloat16().save_pretrained("shards", max_shard_size=2000)
    for folder, model in (("half", causal().half()), ("full", causal()), ("inner", causal())):
        saved(model, folder)
    for folder in ("shards", "half", "full"):
        without_dtype(folder)
    without_dtype("inner", text_config={"torch_dtype": "bfloat16"})
    found = list(map(dtype_of, ("shards", "half", "full", "inner")))
    assert found == ["bfloat16", "float16", "float32", "bfloat16"]
    assert dtype_of("half", "cpu") == "float32"


def test_the_workers_devices_choose_the_dtype():
    saved(causal().bfloat16())

    def on(*kinds, **options):
        model = SavedModel("ck", HfOptions(**options))
        model.fingerprint()  # as planning may have, on the client
        model.move_to(SimpleNamespace(ask_each=lambda *_: kinds))
        return model.identity()["dtype"]

    assert [on("cuda", "cuda"), on("cpu")] == ["bfloat16", "float32"]
    assert on("cuda", "cpu", dtype="float16") == "float16"
    with pytest.raises(HowsureError, match=r"different devices \(cpu.*cuda\).*pass --dtype"):
        on("cuda", "cpu")


def test_a_cluster_is_asked_before_anything_is_stored(monkeypatch):
    from distributed import Client

    def device_type(_):
        return "cpu" if threading.current_thread() is threading.main_thread() else "cuda"

    monkeypatch.setattr(models, "_device_type", device_type)
    spec = saved(causal().bfloat16())
    place = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
        "n_workers": 1,
    }
    with Client(**place, set_as_default=False) as client:
        howsure.run("perplexity", model=spec, data=tiny.sentences(3), scheduler=client)
        assert client.submit(devices._is_a_worker).result()
    assert not devices._is_a_worker()
    assert (
        json.loads(Path("runs/ck/perplexity/run.json").read_text())["models"][0]["dtype"]
        == "bfloat16"
    )


def test_a_language_model_may_fill_one_gpu_after_another(three_gpus):
    spread = {"device_map": "sequential", "max_memory": {0: 4 * GIB, 1: 8 * GIB, 2: 12 * GIB}}
    assert devices.device_map(None, may_spread=True) == spread
    for name, may_spread in ((None, False), ("cuda", True), ("cuda:1", True)):
        place = {"device_map": {"": torch.device(name or "cuda")}}
        assert devices.device_map(name, may_spread=may_spread) == place


def test_workers_on_one_machine_take_a_gpu_each(three_gpus, monkeypatch):
    monkeypatch.setattr(devices, "_is_a_worker", lambda: True)
    held, taken = [], []
    for _ in range(5):  # each as a new process, while the others still run
        devices._claimed_gpu.cache_clear()
        taken.append(devices.device_map(None, may_spread=True)["device_map"][""].index)
        held.append(devices._claimed_gpu())
    assert taken == [0, 1, 2, 0, 1]
    assert devices.device_map("auto", may_spread=True)["device_map"] == "sequential"


def test_the_best_device_under_torch_2_6(monkeypatch):
    def current_accelerator():
        raise RuntimeError("No available accelerator device")

    monkeypatch.setattr(torch.accelerator, "current_accelerator", current_accelerator)
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    assert devices.device_named(None) == torch.device("cpu")


def test_mps_gets_smaller_batches_than_a_large_gpu():
    cpu, mps, cuda = (devices.width(torch.device(name)) for name in ("cpu", "mps", "cuda"))
    assert cpu < mps < cuda
