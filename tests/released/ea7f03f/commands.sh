# Command lines of this release's manual, with the statuses that it promises.
ends() { local status=0; padcheck "${@:2}" || status=$?; test "$status" = "$1"; }

ends 0 devices
ends 0 new copy mine.py
ends 0 fuzz --target mine.py --device pocl --time 1 --seed 3 --out f --max-failures 2 --timeout 30 --jobs 1
ends 0 run --level quick --target targets.py:pads --target targets.py:fills --op fill_border \
    --shard 1/40 --json r.json --junit j.xml
ends 2 report r.json
ends 0 qualify --out q --level quick --op copy --device host --shard 1/40 --overwrite
ends 0 qualify --out q --level quick --op copy --device host --shard 1/40 --resume
ends 0 replay stored/cases.json --device host --json h.json
ends 1 report h.json stored/results.json --html both.html --junit both.xml
