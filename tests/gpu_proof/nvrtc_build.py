"""Compiles a kernel for a named GPU with NVRTC, with the headers and options that CuPy gives it."""

import io
import re
import tempfile
from dataclasses import dataclass
from functools import cache

from cupy._core import core
from cupy.cuda.compiler import _NVRTCProgram

ARCHITECTURES = "sm_80", "sm_90"


@dataclass(frozen=True)
class Cubin:
    code: bytes
    registers: int
    spilled_bytes: int
    stack_bytes: int


@cache
def _precompiled_headers(architecture):
    return tempfile.TemporaryDirectory(prefix=f"nvrtc-{architecture}-")


def compile_for(architecture, source, options):
    options = core.add_runtime_include_dirs(core.add_cupy_include_dirs(core.assemble_cupy_compiler_options(options)))
    options += ("-ftz=true", f"-arch={architecture}", "--device-as-default-execution-space")
    # NVRTC's own cache would return the code without the assembler's report.
    options += ("--ptxas-options=-v", "--no-cache", "--pch", f"--pch-dir={_precompiled_headers(architecture).name}")
    headers = "".join(f"#include <{header}>\n" for header in core._cupy_header_list)
    log = io.StringIO()
    code, _ = _NVRTCProgram(headers + source, "kernel.cu", method="cubin").compile(options, log)

    def reported(pattern):
        return max(map(int, re.findall(pattern, log.getvalue())))

    return Cubin(
        code, reported(r"Used (\d+) registers"), reported(r"(\d+) bytes spill stores"), reported(r"(\d+) bytes stack")
    )
