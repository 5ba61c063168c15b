"""The harness. Each package imports only those that are listed before it.

case, ops, generate and runtimes, targets, check and report, run, cli.
"""
