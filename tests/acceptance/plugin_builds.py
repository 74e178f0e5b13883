"""Builds plugin libraries as their authors do: outside the checkout, against an installed Tamp."""

import shlex
import shutil

from programs import output_of
from servers import ROOT

HIDE_CHECKOUT = f"mount -t tmpfs none {shlex.quote(str(ROOT))}"


def without_checkout(program):
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{HIDE_CHECKOUT} && exec "$0" "$@"', program]


def build_plugin(source, cmake, *options):
    """Returns the folder of the libraries. `cmake` is the command that runs CMake."""
    build = source / "build"
    warnings = "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror -Wno-missing-field-initializers"
    output_of(*cmake, "-G", "Ninja", "-S", source, "-B", build, warnings, *options)
    output_of(*cmake, "--build", build)
    return build


def build_example(prefix, folder):
    source = shutil.copytree(prefix / "share/tamp/examples/plugin", folder / "my plugin")
    return build_plugin(source, without_checkout("cmake"), f"-DCMAKE_PREFIX_PATH={prefix}")
