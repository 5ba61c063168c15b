# Command lines of this release's manual, with the statuses that it promises.
ends() { local status=0; padcheck "${@:2}" || status=$?; test "$status" = "$1"; }

ends 0 new transpose mine.py --kind c
ends 0 run --target mine.py --target targets.py:dilates --target targets.py:splits --cases 100
ends 0 run --target numpy --op transpose --time 2 --trigger-time 0
ends 0 replay stored/cases.json --device host
ends 0 replay stored/own-case.json --target targets.py:dilates
# The stored trigger waives the fault on a seed that it has not seen.
ends 0 run --target targets.py:tail --baseline stored/baseline.json --seed 1 --cases 100
ends 1 report stored/shard-1.json stored/shard-2.json --html report.html --save-baseline saved.json
