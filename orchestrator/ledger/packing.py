"""Records and results are stored as JSON, packed with zlib, and known by digests."""

import zlib

from pydantic import BaseModel

from indexing.records import Record
from indexing.text import key
from indexing.trace import Trace

unpack = zlib.decompress

_TRACE_WORDS = (
    b'{"complexity":0.5,"german":0.01,"has_abstract":true,"words":1,"searches":["lexical",'
    b'"catalogue","learned","embedding","widening","semantic"],"terms":["ung","tion"],"missing":['
    b'""],"steps":[["plan",true,1,{}],["search.catalogue",true,1,{"hits":30.0}],["search.embedding"'
    b',true,1,{"hits":30.0}],["search.learned",true,1,{"hits":30.0}],["search.lexical",true,1,{'
    b'"hits":1.0}],["search.widening",true,1,{"hits":1.0}],["search",true,1,{"coverage":0.5,'
    b'"avg_results_per_keyword":1.5}],["keyword",true,1,{"relevance":1.0,"count":20.0,"selected":'
    b'1.0,"probability":0.5,"in_range":1.0,"changed":0.0}],["classification",true,1,{"count":15.0,'
    b'"diversity":0.5}],["validation",false,1,{"coverage":0.5,"relevance":1.0,"consistency":1.0,'
    b'"diversity":0.5,"overall":0.5,"round":1.0}],["decide",true,1,{}]]}'
)
"""What all traces share, so that none has to store it. It is part of the ledger's format."""


def digest(*parts: object) -> int:
    """It fits a column of signed numbers. A file's name may have bytes that are no text."""
    return key("\t".join(map(str, parts)).encode(errors="backslashreplace").decode()) - 2**63


def pack(value: BaseModel) -> bytes:
    return zlib.compress(
        value.model_dump_json(exclude_defaults=isinstance(value, Record)).encode(), 1
    )


def pack_trace(trace: Trace) -> bytes:
    packer = zlib.compressobj(wbits=12, memLevel=4, zdict=_TRACE_WORDS)  # small tables start fast
    return packer.compress(trace.model_dump_json().encode()) + packer.flush()


def unpack_trace(content: bytes) -> Trace:
    return Trace.model_validate_json(zlib.decompressobj(zdict=_TRACE_WORDS).decompress(content))


def unpack_record(content: bytes) -> Record:
    return Record.model_validate_json(unpack(content))
