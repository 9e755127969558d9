#!/bin/sh
# Usage: make.sh NEARKIN VERSION
# Saves a file of each kind with its answers. Run it once for a new format version, and never again for an old one.
# Rows this few are searched exactly, so also save a plain and a compact index after `Index::force(Some(Engine::Partitions))`,
# and one of 128 columns, with some rows added, after forcing `Engine::Graph`.
set -eu
nearkin=$(realpath "$1")
cd "$(dirname "$0")"
penguins=$(realpath ../../../../examples/penguins.csv)
mkdir "version-$2"
cd "version-$2"
awk 'NR == 1 { print "id,day," $0 } NR % 4 == 1 && NR > 1 { print "p" NR ",2024-02-" 10 + NR % 19 "," $0 }' "$penguins" >train.csv
awk 'NR == 1 { print "id,day," $0 } NR % 40 == 2 { print "q" NR ",2024-02-" 10 + NR % 19 "," $0 }' "$penguins" >rows.csv
grep -v NA,NA train.csv >whole.csv

record() {
    echo "$*" >>commands.txt
    "$nearkin" "$@" >"${2%.nk}.csv"
}
model() {
    name=$1 shown=$2
    shift 2
    "$nearkin" fit train.csv -o "$name.nk" --quiet "$@" >/dev/null
    record predict "$name.nk" rows.csv "$shown" --far
}
index() {
    name=$1
    shift
    "$nearkin" index whole.csv -o "$name.nk" --quiet "$@" >/dev/null
    record search "$name.nk" rows.csv -k 3
}

model plain --proba --target species --plain
model centroid --proba --target species --plain --method centroid --scale minmax --metric manhattan
model weights --coverage=0.8 --target body_mass_g --learn weights --scale curves
model nca --proba --target sex --learn nca --scale robust
model network --proba --target island --learn network
model average --proba --target sex --class-weight balanced --sample-weight year
index gower --metric gower
index exact --metric mahalanobis
index approximate --metric cosine --recall 0.9
index collection --id id --attributes island,year,day --columns bill_length_mm,bill_depth_mm
"$nearkin" remove collection.nk --where year=2008 --quiet >/dev/null
"$nearkin" search collection.nk rows.csv -k 3 >collection.csv
rm train.csv whole.csv
