"""Loads a trace into Perfetto's trace processor, and prints the heading and rows of each query.
Usage: query.py ENGINE_DIRECTORY TRACE SQL...; scripts/perfetto-for-tests runs it."""

import subprocess
import sys
from pathlib import Path

from perfetto.common.query_result_iterator import QueryResultIterator
from perfetto.trace_processor.platform import PlatformDelegate
from perfetto.trace_processor.protos import ProtoFactory

PIECE_SIZE = 8 << 20
protos = ProtoFactory(PlatformDelegate())
Call = protos.TraceProcessorRpc


def make_calls(trace, queries):
    calls = protos.TraceProcessorRpcStream()
    for start in range(0, len(trace), PIECE_SIZE):
        calls.msg.add(request=Call.TPM_APPEND_TRACE_DATA,
                      append_trace_data=trace[start:start + PIECE_SIZE])
    calls.msg.add(request=Call.TPM_FINALIZE_TRACE_DATA)
    for query in queries:
        calls.msg.add(request=Call.TPM_QUERY_STREAMING, query_args={"sql_query": query})
    return calls


def run_engine(directory, calls):
    command = ["node", Path(__file__).with_name("engine.js"), directory]
    engine = subprocess.run(command, input=calls.SerializeToString(), stdout=subprocess.PIPE,
                            check=True)
    return protos.TraceProcessorRpcStream.FromString(engine.stdout).msg


def check(reply):
    for failure in (reply.fatal_error, reply.append_result.error, reply.finalize_data_result.error,
                    reply.query_result.error):
        if failure:
            sys.exit(f"Perfetto: {failure}")


def show(value):
    if value is None:
        return "NULL"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def print_result(result):
    if len(set(result.column_names)) < len(result.column_names):
        sys.exit("Perfetto's reader keeps one column of each name; give the others an alias")
    print(*result.column_names, sep="\t")
    for row in QueryResultIterator(result.column_names, result.batch):
        print(*(show(getattr(row, name)) for name in result.column_names), sep="\t")


def main(engine_directory, trace, *queries):
    sys.stdout.reconfigure(encoding="utf-8")
    # A large result comes in several replies.
    result = protos.QueryResult()
    for reply in run_engine(engine_directory, make_calls(Path(trace).read_bytes(), queries)):
        check(reply)
        result.MergeFrom(reply.query_result)
        if result.batch and result.batch[-1].is_last_batch:
            print_result(result)
            result.Clear()


if __name__ == "__main__":
    main(*sys.argv[1:])
