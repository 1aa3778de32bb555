"""What the simulated device has been asked to do. Tests get it from the fixture `simulation`."""

import traceback
import weakref
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).parent


class Ledger:
    def __init__(self):
        self.live_bytes = 0
        self.start()

    def start(self):
        self.memory = 80 * 10**9  # What the device reports as its size.
        self.peak_bytes = self.live_bytes
        self.faults = []  # Every refusal, even one that the product caught.
        self.tape = None  # While a CUDA graph is being captured, its list of work.
        self.waits_raise = False
        self.reset_counts()

    def reset_counts(self):
        self.operations = Counter()  # Launched from Python, by name. Views launch nothing.
        self.kernels = Counter()  # Those among them that are Triton's.
        self.waits = Counter()  # By the line that made the host wait.
        self.replays = 0
        self.replayed = 0  # The operations in those replays.

    def refuse(self, message, kind=RuntimeError):
        self.faults.append(f"{_caller()}: {message}")
        raise kind(message)

    @contextmanager
    def expecting_faults(self):
        """Faults in this block do not fail the test. Gives the list that collects them."""
        earlier, self.faults = self.faults, []
        try:
            yield self.faults
        finally:
            self.faults = earlier

    def wait(self, operation):
        """The host needs a result of the device, or must finish a copy."""
        if self.tape is not None:
            self.refuse(f"operation not permitted when stream is capturing: {operation}")
        if self.waits_raise:  # The product asks for this in order to catch it, so it is no fault.
            raise RuntimeError(f"called a synchronizing CUDA operation: {operation}")
        self.waits[f"{_caller()} {operation}"] += 1

    def launched(self, name, repeat, tensors):
        """`repeat` does the work again, on the same memory. An allocation has no `name`."""
        if name:
            self.operations[name] += 1
        if self.tape is not None:
            # A graph keeps the memory that was allocated during its capture, and no other.
            borrowed = [t.allocation for t in tensors if t.allocation.tape is not self.tape]
            self.tape.append((name, repeat, [weakref.ref(each) for each in borrowed]))


ledger = Ledger()


class Allocation:
    """Memory on the device. It lives as long as one of the device's tensors views it."""

    def __init__(self, size):
        self.size, self.tape, self.ledger = size, ledger.tape, ledger
        ledger.live_bytes += size
        ledger.peak_bytes = max(ledger.peak_bytes, ledger.live_bytes)

    def __del__(self):
        self.ledger.live_bytes -= self.size


def _caller():
    """The innermost line outside the simulation and the installed libraries."""
    for frame, line in traceback.walk_stack(None):
        file = frame.f_code.co_filename
        if "-packages" not in file and not file.startswith(str(HERE)):
            return f"{Path(file).name}:{line}"
    return "a library"
