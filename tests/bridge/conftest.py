import pytest


@pytest.fixture(scope="package", autouse=True)
def _datasets_at_home(tmp_path_factory):
    """Or `datasets` would count a download at the hub, and fill the user's cache."""
    import datasets

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path_factory.mktemp("datasets"))
        yield
