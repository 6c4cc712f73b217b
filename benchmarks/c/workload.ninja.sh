# Usage: sh workload.ninja.sh NINJA, in an empty folder. Builds, rebuilds and inspects a small project.
set -eu
exec > output < /dev/null
program=$1
ninja() { "$program" "$@"; }
fails() { if "$@" 2>> output; then echo "expected to fail: $*" >&2; exit 1; fi; }

cat > rules.ninja <<'END'
pool single
  depth = 1
rule copy
  command = cat $in > $out
  description = COPY $out $flavour
rule gcc
  command = cat $in > $out && echo "$out: $in header" > $out.d
  depfile = $out.d
  deps = gcc
rule depfile
  command = cat $in > $out && echo "$out: $in header made" > $out.d
  depfile = $out.d
rule msvc
  command = cat $in > $out && echo 'Note: including file: header'
  deps = msvc
rule restat
  command = test -e $out || cp $in $out
  restat = 1
rule link
  command = cat $$(cat $out.rsp) > $out && printf '\033[1mlinked\033[0m\n'
  rspfile = $out.rsp
  rspfile_content = $in_newline
rule fail
  command = echo broken && false
rule generate
  command = touch $out
  generator = 1
END
cat > part.ninja <<'END'
flavour = inner
build sub/part: copy source
END
cat > build.ninja <<'END'
ninja_required_version = 1.10
builddir = state
flavour = outer $$ ${builddir}
include rules.ninja
subninja part.ninja
build build.ninja: generate rules.ninja
build made: copy source
build a.o: gcc source |@ checked
build b.o: depfile source || a.o
build c.o: msvc source
build checked: copy a.o
  pool = single
build pooled: copy a.o
  pool = single
build kept: restat source
build after$ kept: copy kept
  pool = console
build found.dd: copy found.in
build dynamic: copy source || found.dd
  dyndep = found.dd
build linked | extra: link a.o b.o c.o | sub/part
build broken: fail source
build all: phony linked made pooled after$ kept dynamic
default all
END
printf 'ninja_dyndep_version = 1\nbuild dynamic | dynamic.mod: dyndep | made\n  restat = 1\n' > found.in
echo flour > source
echo grain > header

ninja -n made linked
ninja -j3 -l 1000 -d stats -d keeprsp
ninja -d explain 2>> output
sleep 1
touch source header rules.ninja
NINJA_STATUS='%s %t %r %u %f %o %c %p %e %% ' ninja -v -j1 -d explain -d keepdepfile -w dupbuild=warn 2>> output
ninja --quiet -C . 'source^'
ninja --version
for tool in list commands 'commands -s linked' 'inputs all' deps graph 'query a.o dynamic' targets 'targets all' \
    'targets rule' 'targets rule copy' 'targets depth 3' compdb 'compdb -x link' recompact restat 'rules -d' urtle; do
    ninja -t $tool
done
fails ninja -t missingdeps
fails ninja -k 2 broken all
for arguments in linkde '-t grap' '-d stat' '-d list' '-w list' -h '-f absent'; do fails ninja $arguments; done
for text in 'build a: phony b\nbuild b: phony a\ndefault a' 'build a: absent' 'rule $' 'build a: phony\nbuild a: phony'; do
    printf "$text\n" > bad.ninja
    fails ninja -f bad.ninja
done
sed -i '/^build pooled/,+1d; s/ pooled//' build.ninja
for tool in cleandead 'clean -r copy' 'clean linked' 'clean -g'; do ninja -v -t $tool; done
