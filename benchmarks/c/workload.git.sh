# Usage: sh workload.git.sh GIT, in an empty folder. Uses most of git's built-in commands, on local repositories only.
set -eu
exec > output < /dev/null

# Git starts itself, under several names, and each of those must be the program under test.
mkdir bin
for name in git git-upload-pack git-receive-pack git-upload-archive; do ln -s "$1" "bin/$name"; done
export HOME="$PWD" PATH="$PWD/bin:$PATH" GIT_EXEC_PATH="$PWD/bin" GIT_TEMPLATE_DIR= GIT_CONFIG_NOSYSTEM=1
export GIT_EDITOR=true GIT_PAGER=cat GIT_ALLOW_PROTOCOL=file
fails() { if "$@"; then echo "expected to fail: $*" >&2; exit 1; fi; }

git config --global user.name Miller
git config --global user.email miller@example.invalid
git config --global alias.last 'log -1'
git config --global include.path absent
git config --global filter.upper.clean 'tr a-z A-Z'
git config --global diff.counted.textconv 'wc -l <'
git config --global rerere.enabled true
git init -b main mill
cd mill

# The index, attributes and commits.
mkdir src docs
for n in 1 2 3 4 5 6; do seq "$n" 200 > "src/wheel$n.c"; done
printf 'int main(void)\n{\n\treturn 0;\n}\n' > src/main.c
printf 'race\r\nweir\r\n' > docs/notes.txt
echo '$Id$' > docs/id.md
echo gate > docs/loud.up
head -c 3000 /dev/zero > zeros.bin
printf '*.txt text eol=crlf\n*.md ident\n*.up filter=upper\n*.bin diff=counted\n*.c diff=cpp\n' > .gitattributes
echo '*.o' > .gitignore
echo 'Keeper <miller@example.invalid>' > .mailmap
git add .
git commit -m 'Build the mill' --trailer 'Tested-by: Keeper'
git tag -a v1 -m 'First'
for n in 1 2 3 4; do
    sed -i "${n}0s/.*/turn $n/" src/wheel1.c
    git commit -as -m "Turn $n"
done
git mv src/wheel2.c src/paddle.c
git rm src/wheel3.c
cp src/wheel4.c src/spare.c
touch stray.o stray
git add -N src/spare.c
for format in --short --long --porcelain=v2 --ignored -vv; do git status "$format"; done
git commit -am 'Rearrange'; git commit --amend --no-edit
git clean -fdx
git ls-files --stage --eol; git check-attr -a docs/id.md; git check-ignore -v a.o
git update-index --split-index --untracked-cache; git status; git update-index --no-split-index

# Differences and history.
for option in --stat --numstat --dirstat --summary --raw --check --patience --histogram --minimal --word-diff \
    --color-moved --binary --function-context --name-status -B -M --find-copies-harder -w --relative=src; do
    git diff --color "$option" v1 HEAD
done
fails git diff --no-index src/wheel4.c src/wheel5.c
git diff-tree -r -p HEAD; git diff-index --cached v1; git diff-files
git log --graph --all --decorate --stat --date=relative
git log --format='%h %aN %ad %s %d %(trailers)' --topo-order --reverse --author=Miller --grep=Turn --since=2001-01-01
git log -Sturn; git log -G'turn [12]' -p; git log --follow src/paddle.c; git log -L 5,25:src/wheel1.c
git last; git show v1 HEAD:src; git shortlog -sne HEAD; git whatchanged -2; git reflog
git blame -M -C src/wheel1.c; git annotate src/main.c
git grep -n turn; git grep -E -W -e 'ret.rn' --and --not -e absent v1; git grep --threads=1 -F --untracked gate
git describe --tags --dirty; git name-rev HEAD~2; git rev-parse 'HEAD@{1}' ':/Turn 2' 'v1^{tree}'
git rev-list --objects --all --filter=blob:limit=1k; git rev-list --objects --filter=tree:1 HEAD
git ls-tree -r -l HEAD; git ls-tree --name-only HEAD; git cat-file --batch-check --batch-all-objects
git notes add -m 'Checked'; git notes append -m 'Twice'; git notes list; git log -1

# Branches, merges and rewriting.
git switch -c side v1
sed -i '10s/.*/jam/' src/wheel1.c; git commit -am 'Jam'
echo more >> src/wheel2.c; git commit -am 'Extend'
git switch main
fails git merge side
git diff; git rerere diff; git checkout --conflict=diff3 src/wheel1.c; git checkout --theirs src/wheel1.c
git commit -a --no-edit; git show --cc; git show --remerge-diff
git switch -c other v1
echo other >> src/wheel5.c; git commit -am 'Other'
echo again >> src/wheel5.c; git commit -a --fixup HEAD
git rebase -i --autosquash main
git range-diff main..other 'v1..other@{1}'; git cherry main; git show-branch; git merge-base main side
git revert --no-edit HEAD; git cherry-pick HEAD~1
git format-patch --cover-letter -2 -o ../patches; git reset --hard HEAD~2; git am -3 ../patches/000[12]*
git diff HEAD~1 > ../change.diff; git apply -R --index ../change.diff; git patch-id < ../change.diff
git stash -u; git stash show -p; git stash pop; git restore --staged --worktree .
sed -i '5s/.*/five/; 150s/.*/many/' src/wheel6.c; printf 'y\nn\n' | git add -p; git reset; git checkout .
git switch main; git merge -s recursive -X ours --no-ff --no-edit other; git merge-tree --write-tree side other
git branch -vv --contains v1; git branch -m other done; git branch -d done; git tag -n --sort=version:refname
git for-each-ref --format='%(align:30)%(refname:short)%(end) %(if)%(HEAD)%(then)here%(else)%(subject)%(end)'
git replace HEAD~1 HEAD~2; git log --oneline; git replace -d HEAD~1
git worktree add ../annex side; git worktree list; git worktree remove --force ../annex
git sparse-checkout set --sparse-index docs; git status; git sparse-checkout disable

# Storage.
git gc; git repack -adb; git multi-pack-index write; git commit-graph write --reachable --changed-paths
git fsck --full; git count-objects -v; git verify-pack -v .git/objects/pack/*.idx; git prune
git rev-list --use-bitmap-index --objects --all; git log -- src/main.c; git maintenance run --task=loose-objects
for format in tar zip; do git archive --format="$format" -o "../mill.$format" HEAD; done
git bundle create ../mill.bundle --all; git fast-export --all > ../stream
git init -b main --object-format=sha256 ../copy; git -C ../copy fast-import < ../stream

# Other repositories.
cd ..
git clone --bare mill hub; git clone mill.bundle unbundled; git clone --depth 1 "file://$PWD/hub" shallow
git -C shallow fetch --unshallow; git -C hub config uploadpack.allowFilter true
git clone --filter=blob:none "file://$PWD/hub" partial; git -c protocol.version=0 clone --no-local hub old
echo new > old/new; git -C old add new; git -C old commit -m 'New'; git -C old push origin main main:topic
cd mill
git remote add origin ../hub; git fetch --prune origin; git pull --rebase origin main; git remote show origin
git ls-remote origin; git push origin :topic; git remote rename origin hub; git archive --remote=../hub HEAD > ../tar
git config --list --show-origin; git config --get-regexp 'remote\..*'; git var -l; git help -a; git version
fails git comit
