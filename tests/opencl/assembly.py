"""Compiles a module's OpenCL C for a GPU with clang, and reads the assembly."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Architecture:
    """Clang's flags for it, and patterns of its instructions."""

    flags: str
    multiply_add: str
    global_load: str
    wide_load: str  # of 16 bytes or more
    index_load: str  # of 2 bytes
    branch: str
    call: str


ARCHITECTURES = {
    "sm_80": Architecture(
        flags="--target=nvptx64-nvidia-nvcl -march=sm_80 -nogpuinc",
        multiply_add=r"fma\.rn(\.ftz)?\.f32",
        global_load=r"ld\.global",
        wide_load=r"\S+\.(v4\.[bfu]32|v2\.[bu]64)",
        index_load=r"\S+\.[bu]16",
        branch=r"bra(?:\.uni)?\s+(\S+);",
        call=r"call",
    ),
    "gfx1030": Architecture(
        flags="--target=amdgcn-amd-amdhsa -mcpu=gfx1030",
        multiply_add=r"v_fmac?_f32",
        global_load=r"(global|s)_load",
        wide_load=r"\S+dwordx(4|8|16)",
        index_load=r"\S+short",
        branch=r"s_c?branch\w*\s+(\S+)",
        call=r"s_swappc",
    ),
}


@dataclass
class Kernel:
    architecture: Architecture
    lines: list[str]  # labels and instructions
    spills: bool

    def matching(self, pattern, lines=None):
        return [line for line in lines or self.lines if re.match(pattern, line)]

    def hot_loops(self):
        """The instructions of each loop that multiplies and adds, and has no such loop inside."""
        labels, loops = {}, {}
        for number, line in enumerate(self.lines):
            if line.endswith(":"):
                labels[line[:-1]] = number
            elif (branch := re.search(self.architecture.branch, line)) and branch[1] in labels:
                loops[labels[branch[1]]] = number
        bodies = {
            (first, last): [line for line in self.lines[first : last + 1] if line[-1] != ":"]
            for first, last in loops.items()
        }
        hot = [span for span in bodies if self.share_of_multiply_adds(bodies[span]) > 0]
        return [
            bodies[span]
            for span in hot
            if not any(span[0] < first and last <= span[1] for first, last in hot)
        ]

    def share_of_multiply_adds(self, loop):
        return len(self.matching(self.architecture.multiply_add, loop)) / len(loop)

    def wide_loads(self):
        loads = self.matching(self.architecture.global_load)
        return [load for load in loads if re.match(self.architecture.wide_load, load)]

    def narrow_loads(self, loop):
        """Those from global memory of less than 16 bytes, but for a sparse weight's indices."""
        allowed = f"{self.architecture.wide_load}|{self.architecture.index_load}"
        loads = self.matching(self.architecture.global_load, loop)
        return [load for load in loads if not re.match(allowed, load)]


def _lines(body):
    stripped = (re.split(r"//|\s;|^;", line)[0].strip() for line in body.splitlines())
    return [line for line in stripped if re.match(r"[a-z@]|\S+:$", line)]


def _spilled_by_ptxas(assembly):
    """PTX has any number of registers, and only NVIDIA's assembler knows which of them spill."""
    if not shutil.which("ptxas"):
        return set()
    command = ["ptxas", "-v", "-arch=sm_80", assembly, "-o", assembly.with_suffix(".cubin")]
    log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    found = re.findall(r"Function properties for (\w+)\s+.*?(\d+) bytes spill stores", log)
    assert found
    return {name for name, spilled in found if int(spilled)}


def _compile(source, architecture, assembly):
    def clang(flags, *arguments, text=None):
        command = ["clang-22", *f"{architecture.flags} -O3 -S -nogpulib -w {flags}".split()]
        command += arguments
        return subprocess.run(command, input=text, check=True, stdout=subprocess.PIPE).stdout

    front_end = "-x cl -cl-std=CL1.2 -emit-llvm -Xclang -disable-llvm-passes -o - -include"
    code = clang(front_end, Path(__file__).with_name("builtins.h"), "-", text=source.encode())
    # Clang puts a kernel's body in a function that other files could call. A driver has no others.
    code = re.sub(rb"define .*?void (@__clang_ocl_kern_imp_)", rb"define internal void \1", code)
    clang("-x ir - -o", assembly, text=code.replace(b" noinline ", b" "))


def compile_kernels(program, names, target, folder):
    """Those kernels of the OpenCL C `program` that have these `names`, for the GPU `target`."""
    prelude, *texts = re.split(r"(?=^__kernel )", program, flags=re.M)
    wanted = [text for text in texts if re.search(r"void (\w+)", text)[1] in names]
    architecture, assembly = ARCHITECTURES[target], folder / f"{target}.s"
    _compile("".join([prelude, *wanted]), architecture, assembly)
    text = assembly.read_text()

    if target == "sm_80":
        bodies = re.findall(r"\.entry (\w+)\(.*?^\{(.*?)^\}", text, re.S | re.M)
        spilled = {kernel for kernel, body in bodies if ".local" in body}
        spilled |= _spilled_by_ptxas(assembly)
    else:
        bodies = re.findall(r"^(\w+): +; @\1$(.*?)^\.Lfunc_end", text, re.S | re.M)
        counts = re.findall(
            r"sgpr_spill_count: (\d+)\s+\.symbol: +(\w+)\.kd.*?vgpr_spill_count: (\d+)", text, re.S
        )
        assert counts
        spilled = {kernel for scalars, kernel, vectors in counts if int(scalars) or int(vectors)}
    kernels = {name: Kernel(architecture, _lines(body), name in spilled) for name, body in bodies}
    assert set(kernels) == set(names)
    for name, kernel in kernels.items():
        assert not kernel.matching(architecture.call), f"{name} calls what builtins.h lacks"
    return kernels
