"""The scenarios that the unit tests run on the fake kernel, here on Linux itself."""

import re

import pytest
from machine import TIMEOUT


@pytest.mark.modelled("*")
@pytest.mark.parametrize("kind", ["kernel", "daemon"])
def test_linux_does_as_the_fake_kernel_does(model, kind):
    model.reopen()
    done = model.attempt(f"scenarios-guest {model.profile} '* {kind}: *'", 5 * TIMEOUT)
    print(done.stdout + done.stderr)
    assert re.findall("^not ok.*", done.stdout, re.MULTILINE) == []
    assert done.status == 0 and re.search("^ok [^#]*$", done.stdout, re.MULTILINE)
