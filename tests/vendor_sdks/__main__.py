"""Reads a list of cases as JSON on standard input, and prints each one's list of problems.

A case is `{"platform", "exchanges", "source"}`: requests with the fake's replies, and the adapter's Rust source.
`tests/e2e/ads/vendor_sdks.rs` makes them.
"""

import json
import sys

from . import google_ads, meta, tiktok
from .cases import Exchange, Source

CHECKS = {"google": google_ads.problems, "meta": meta.problems, "tiktok": tiktok.problems}

results = []
for case in json.load(sys.stdin):
    exchanges = [Exchange(**exchange) for exchange in case["exchanges"]]
    results.append(sorted(set(CHECKS[case["platform"]](exchanges, Source(case["source"])))))
json.dump(results, sys.stdout)
