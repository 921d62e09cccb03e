"""What sacct says, for tests of the history."""

from harness.shell import Shell
from harness.waiting import wait_for


def sacct(shell: Shell, options: str, fields: str) -> list[str]:
    return shell(f"sacct -n -P {options} -o {fields}").splitlines()


def wait_for_records(shell: Shell, options: str, fields: str, expected: list[str]) -> None:
    __tracebackhide__ = True
    try:
        wait_for(lambda: shell.run(f"sacct -n -P {options} -o {fields}").stdout.splitlines() == expected)
    except AssertionError:
        assert sacct(shell, options, fields) == expected
