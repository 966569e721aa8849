"""Importing the package, and the examples in its documentation."""

import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wptfast

ROOT = Path(__file__).parents[1]


def run_python(code, *flags, cwd):
    return subprocess.run([sys.executable, *flags, "-c", code], cwd=cwd, capture_output=True, text=True)


@pytest.fixture
def checkout(tmp_path):
    """The sources without the compiled module, as after a plain `pip install .`."""
    shutil.copytree(ROOT / "wptfast", tmp_path / "wptfast", ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    return tmp_path


def test_import_in_a_checkout_finds_the_installed_kernels_and_loads_little(checkout):
    code = "import sys, wptfast; print(wptfast.__file__, wptfast._C.__file__, *sys.modules)"
    source, kernels, *modules = run_python(code, cwd=checkout).stdout.split()
    assert Path(source).is_relative_to(checkout)
    assert Path(kernels).samefile(wptfast._C.__file__)
    assert not {"pandas", "scipy", "matplotlib", "sklearn", "onnx", "pywt", "torch._dynamo"} & set(modules)


def test_import_without_kernels_says_how_to_build_them(checkout):
    assert "run `pip install .`" in run_python("import wptfast", "-S", "-E", cwd=checkout).stderr


@pytest.mark.parametrize("module", [wptfast.ops.transform, wptfast.nn.wpt])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > 0
    assert failed == 0


def test_the_examples_on_the_transforms_page():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/transform.md").read_text(), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
