"""Signature matching: a site may call every address-taken function of its LLVM type."""

import re
from collections import defaultdict
from pathlib import Path

from benchmarks.indirect_calls import Resolution, Site
from benchmarks.listing import listing, signature_of

_INDIRECT_CALL = re.compile(
    r"^  (?:%\S+ = )?call (?P<result>[^@\n]*?) (?:\((?P<variadic>[^@\n]*\.\.\.)\) )?%[\w.]+\((?P<parameters>.*)\)"
    r".*!dbg (?P<location>!\d+)",
    re.M,
)


def match_signatures(bitcode: Path) -> Resolution:
    code = listing(bitcode)
    candidates = defaultdict(list)
    for function, signature in code.address_taken().items():
        candidates[signature].append(code.source_name(function))
    sites = []
    for call in _INDIRECT_CALL.finditer(code.text):
        signature = signature_of(call["result"], call["variadic"] or call["parameters"])
        sites.append(Site(*code.position(call["location"]), tuple(candidates[signature])))
    return Resolution(sites)
