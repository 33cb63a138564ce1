import pytest

from buddyledger.exporter.otlp.spans import OutgoingLabels
from support.observations import observed


def sent(model):
    observation = observed("a")
    observation.model = observation.requested_model = model
    outgoing = OutgoingLabels(None, {}, {}).apply(observation)
    assert outgoing.model == outgoing.requested_model
    return outgoing.model


@pytest.mark.parametrize("scheme", ["", "hf:", "custom-local:", "custom-local:mlx:"])
@pytest.mark.parametrize(
    "path",
    [
        *("/home/dev/m", "/home/dev/m/", "///srv/dev/m", "~/dev/m", "./dev/m", "../dev/m"),
        *("C:\\Users\\dev\\m", "D:/dev/m", "\\\\nas\\dev\\m", "dev\\m", "file:///home/dev/m"),
        *("$HOME/dev/m", "%USERPROFILE%/dev/m", "openai//srv/dev/m", "openai/~/dev/m"),
        *("openai/D:/dev/m", "vllm/home/dev/m", "Users/dev/m", "path=/srv/dev/m", "at /srv/dev/m"),
    ],
)
def test_a_model_named_by_its_path_leaves_without_the_folders(scheme, path):
    assert sent(scheme + path) == f"{scheme}m"


@pytest.mark.parametrize(
    "model",
    [
        *(None, "hy3", "m.gguf", "llama3:8b", "hf:org/m", "hf.co/org/m:Q4_K_M", "@cf/meta/m"),
        *("accounts/fireworks/models/m", "~anthropic/m", "深度求索/m", "custom-local:org/m"),
        "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.m-v1:0",
    ],
)
def test_a_registrys_name_stays_whole(model):
    assert sent(model) == model
