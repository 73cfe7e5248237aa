"""Within ten minutes on a GPU: the CUDA tests, the rate of training, augmentation, and `aer` as published.

python benchmarks/gpu.py --data DIR
python benchmarks/gpu.py --device cpu     only the rate of training

The run of `aer` on Seq. CIFAR-10 is saved after every epoch. Repeat the command to go on with it.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

STARTED = time.monotonic()
TESTS = Path(__file__).parents[1] / "tests" / "nn" / "test_cuda.py"
TESTS_SHARE = 0.4
"""The most of the time that the tests may take."""
RESERVE_SECONDS = 15
"""Kept back for the test at the end of a task, and for the interpreter to end."""


def run_tests(out, seconds):
    """Once for each folder of results."""
    passed = out / "tests-passed"
    if not passed.exists():
        try:
            if subprocess.run([sys.executable, "-m", "pytest", "-q", TESTS], timeout=seconds, check=False).returncode:
                sys.exit("The CUDA tests failed.")
        except subprocess.TimeoutExpired:
            sys.exit(f"The CUDA tests did not end in {seconds:.0f} s. Give more --minutes.")
        passed.touch()


def train(args, deadline):
    from driftsieve.bench.epochs import run_epochs
    from driftsieve.bench.plans import make_plans

    (plan,) = make_plans("seq-cifar10", "paper", ["aer"], args.noise, [args.seed], {})
    for log in run_epochs(plan, args.data, args.out, "cuda"):
        slowest = max((entry["seconds"] for entry in log[-2:]), default=0)  # epochs alternate in cost
        if time.monotonic() + 1.5 * slowest > deadline:
            break
    for entry in log:
        if "accuracy" in entry:
            print(f"after task {entry['task']}: accuracy {entry['accuracy']:.1%}, purity {entry['purity']:.1%}")
    seconds = sum(entry["seconds"] for entry in log)
    print(f"{len(log)} of {5 * plan.options['epochs']} epochs done, at {seconds / max(len(log), 1):.1f} s each.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--out", type=Path, default=Path("results/gpu"))
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--noise", default="sym:0.4")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    import augmentation
    import step_rates
    import torch

    from driftsieve.core.errors import DriftsieveError

    if args.device == "cpu":
        step_rates.report("cpu")
        return
    if args.data is None:
        parser.error("the run of aer needs --data")
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU here, so nothing was run. Try --device cpu.")
    print(torch.cuda.get_device_name(), flush=True)
    args.out.mkdir(parents=True, exist_ok=True)
    run_tests(args.out, 60 * args.minutes * TESTS_SHARE)
    try:
        step_rates.report("cuda")
        augmentation.report("cuda")
        train(args, STARTED + 60 * args.minutes - RESERVE_SECONDS)
    except DriftsieveError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
