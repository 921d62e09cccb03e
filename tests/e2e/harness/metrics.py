"""One scrape of the operator's metrics."""

import re

SAMPLE = re.compile(r"^(\w+)(?:\{(.*)\})? (\S+)", re.MULTILINE)
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self._samples = [
            (name, dict(LABEL.findall(labels)), float(value)) for name, labels, value in SAMPLE.findall(text)
        ]

    def total(self, metric: str, **labels: str) -> float:
        """The sum of the samples that have these labels. A counter that was never raised has none."""
        return sum(
            value for name, has, value in self._samples if name == metric and labels.items() <= has.items()
        )
