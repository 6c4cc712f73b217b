# Usage: sh workload.ripgrep.sh RG, in an empty folder. Searches a small tree with most of its options.
set -eu
exec > output < /dev/null
program=$1
export HOME="$PWD"
rg() { "$program" "$@" 2>> "$HOME/output"; }
fails() { if rg "$@"; then echo "expected to fail: $*" >&2; exit 1; fi; }

mkdir -p tree/.git/info tree/src/deep tree/target
printf '[core]\nexcludesFile = ~/ignored\n' > .gitconfig
echo '*.bak' > ignored
printf '%s\n' --smart-case '# a comment' --max-columns=200 > config
printf 'mill\nwheel\ngrain\n' > patterns
cd tree
printf 'target/\n*.log\n!kept.log\n/src/**/x[0-9].{c,h}\n' > .gitignore
echo 'secret*' > .ignore
echo '*.tmp' > .git/info/exclude
for file in src/a.rs src/deep/b.py src/deep/x1.c target/c.rs kept.log lost.log .hidden secret a.bak; do
    printf 'The mill wheel turns\n  grain 42 and Mühle\r\nflour\n\nmiller@mill.test %s\n' $file > $file
done
seq 20000 | sed 's/$/ mill/' > large
printf 'mill\0wheel\n' > binary
printf '\377\376m\0i\0l\0l\0\n\0' > wide
printf 'mill \351\203\145\n' > narrow
gzip -c src/a.rs > packed.gz
ln -s src link
ln -s .. src/loop

for threads in 1 3; do
    for options in '' --json --count --count-matches -l --files-without-match -q --stats --vimgrep '-v -m2' '-o -b' \
        '-C1 --heading -n --column' '--color always --colors match:fg:0,128,255 --colors path:style:bold' \
        '-uuu --mmap' '--no-mmap -a' -z '--pre cat --pre-glob *.rs' '-t rust -T py' '-g *.rs --iglob !B*' \
        '--type-add mine:*.log -t mine' '-E shift_jis' '-E utf-16le' '-w -i' '-F --crlf' --null-data '--trim -M9' \
        '-U --json' '-U -c' '--max-depth 1 --max-filesize 1K --one-file-system' '--ignore-file ../ignored --debug' \
        '--color always --hyperlink-format file://{host}{path}:{line} --hostname-bin uname' --line-buffered; do
        (set -f; rg -j$threads $options -g '!large' mill .)
    done
    rg -j$threads --files
    fails -j$threads -L mill .
    fails -j$threads mill absent
done
for key in path modified accessed; do rg --sort $key -l mill .; rg --sortr $key --files; done
for pattern in '\w+@\w+\.test' '(?i)MÜHLE|wheel' '^\s+\p{L}+' '\b\d{2}\b' '[a-z&&[^aeiou]]{2}$' 'mill|flour|grain|turns' \
    '(?-u:\w)+ turns' '.*?' '\w+ll\s+\w+' '[mw]'; do
    rg "$pattern" src
    rg -r '<$0>' -o "($pattern)" src/a.rs
done
rg -U -r '$second $1' '(turns)\n\s+(?P<second>\w+)' src
rg -U --multiline-dotall -A1 --passthru 'wheel.*flour' src/a.rs
rg -c '9{3} m\w+' large
rg -x -e flour -e none --trace src
rg -f ../patterns --dfa-size-limit 1K --regex-size-limit 10M src
rg -f - src < ../patterns
cat src/a.rs | rg --no-unicode --engine auto mill
RIPGREP_CONFIG_PATH=../config rg mill binary wide narrow
for options in --help -h --version -V --type-list; do rg $options; done
for kind in man complete-bash complete-zsh complete-fish complete-powershell; do rg --generate $kind; done
for arguments in '( .' 'a\nb .' '(?=a) .' --colr '-m x a' '-t absent a' '-g [ a' '--colors x a' '-E x a' '-P a' ''; do
    fails $arguments
done
