"""Asking Slurm about a run's jobs, whatever filters the user's environment sets."""

import os
import re
import shlex
import subprocess

_CLUSTERS = re.compile(r"(?:^|\s)(?:--clusters?[= ]\s*|-M\s*)(\S+)")


def _command(program: str, directives: list[str]) -> list[str]:
    """A command that sees every job, on the clusters that the jobs were sent to."""
    filters = [name for name in os.environ if name.startswith(f"{program.upper()}_")]
    named = _CLUSTERS.findall(" ".join(directives))
    clusters = os.environ.get("SBATCH_CLUSTERS") or (named[-1] if named else "")
    unset = [word for name in filters for word in ("-u", name)]
    return ["env", *unset, program, *([f"--clusters={clusters}"] if clusters else [])]


def cancel_command(directives: list[str]) -> str:
    return shlex.join(_command("scancel", directives))


def listed_jobs(directives: list[str]) -> set[str] | None:
    """The user's jobs that wait or run, or None if a busy controller does not say."""
    # By number, since the name in the environment may be another's, as after `su` or `sudo`.
    options = ["--noheader", "--all", "--format=%A", f"--user={os.getuid()}"]
    command = _command("squeue", directives) + options
    try:
        listed = subprocess.run(command, capture_output=True, text=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return set(listed.stdout.split())
