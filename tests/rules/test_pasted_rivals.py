import json

from tests.core.commands import gpudoctor


def findings(packages):
    done = gpudoctor("check", "--json", "--from", "-", input=packages, stdin=None)
    return json.loads(done.stdout)["findings"]


def test_a_package_list_with_both_onnx_runtimes():
    (finding,) = findings("onnxruntime==1.23.2\nonnxruntime-gpu==1.23.2\n")
    assert (finding["id"], finding["severity"]) == ("build.duplicate", "warning")
    assert "uninstall" in finding["fixes"][0]["commands"][0]


def test_one_alone_is_fine():
    assert findings("numpy==2.1.0\nonnxruntime-gpu==1.23.2\n") == []
