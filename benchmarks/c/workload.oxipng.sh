# Usage: sh workload.oxipng.sh OXIPNG, in a folder that holds only `images`. Optimises them in most of its ways.
set -eu
exec > output < /dev/null
program=$1
oxipng() { "$program" "$@" 2>> output; }
fails() { if oxipng "$@"; then echo "expected to fail: $*" >&2; exit 1; fi; }

oxipng --threads 3 -vv --recursive --dir plain --preserve images
oxipng --threads 2 -o max --alpha --strip safe --interlace 1 --force --dir interlaced images/*.png
oxipng --threads 1 -o 0 --interlace 0 --strip all --force --sequential interlaced/*.png
oxipng --zopfli --zi 2 --fast --scale16 --pretend -v images/6-16.png images/3-8.png
oxipng --filters 0-9 --zc 6 --keep tEXt,display --timeout 100 --out one.png images/2-8.png
oxipng --filters 1,5 --zc 0 --nx --strip tEXt --stdout images/0-8.png
oxipng --nb --nc --np --ng --nz --quiet --fix - < images/4-8.png
oxipng --zc 9 -o 4 --pretend images/6-8.png
oxipng --help
oxipng -h
oxipng --version
head -c 60 images/2-8.png > short.png
for file in short.png output absent.png; do oxipng --pretend $file || true; done
fails --zopfly one.png
fails --zc 99 one.png
fails -o 9 one.png
fails --filters x one.png
fails --strip IHDR one.png
fails --out a --stdout one.png
fails
