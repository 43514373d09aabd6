# Prints a bundle of the workspace's commits that SEED lacks, with one more for whatever is uncommitted. With
# TRACKED_ONLY, it has just the changes to the files of SEED.
# It changes nothing in the workspace. It only reads the refs and the index there, and works in a git directory of its
# own, so that no hook or filter that the agent planted takes part.
set -eu
their_git() { (unset GIT_DIR GIT_WORK_TREE; git -c safe.directory='*' -c log.showSignature=false --git-dir=.git "$@"); }
parent=$SEED
[ -n "$TRACKED_ONLY" ] || parent=$(their_git rev-parse --quiet --verify 'HEAD^{commit}') || parent=
head=${parent:-$SEED}
export GIT_DIR="$HOME/snapshot.git"
git init --quiet --bare --template=
printf '[core]\nbigFileThreshold = %s\nquotePath = false\n' "$LARGE_FILE_BYTES" >>"$GIT_DIR/config"
mkdir -p "$GIT_DIR/info"
printf '%s' "$EXCLUDED" >"$GIT_DIR/info/exclude"
printf '%s\n' "$PWD/.git/objects" >"$GIT_DIR/objects/info/alternates"
export GIT_WORK_TREE="$PWD"
with_their_index() { GIT_INDEX_FILE="$PWD/.git/index" git "$@" 2>/dev/null || true; }
[ ! -f .git/info/attributes ] || cp .git/info/attributes "$GIT_DIR/info"
git read-tree "$head"
with_their_index diff-index --cached "$head" >"$HOME/staged"

if [ -n "$TRACKED_ONLY" ]; then
    git add --update
else
    # What was staged as added or removed is so, even if git is told to ignore it.
    [ ! -f .git/index ] || sed -n 's/^:[0-9]* \([0-9]*\) [0-9a-f]* \([0-9a-f]*\) [AD]/\1 \2/p' "$HOME/staged" |
        git update-index --index-info
    # Another worktree is a copy of the repository.
    their_git worktree list --porcelain 2>/dev/null | while read -r field path; do
        case "$field $path" in "worktree $PWD/"*) printf '/%s/\n' "${path#"$PWD/"}" ;; esac
    done >>"$GIT_DIR/info/exclude"
    # A nested repository's files are ordinary files. git looks inside one only if the index has an entry there.
    git ls-files --stage | sed -n 's/^160000 /0 /p' | git update-index --index-info
    blank=$(git hash-object -w --stdin </dev/null)
    for _ in 1 2 3 4 5; do
        nested=$(git ls-files --others --exclude-standard | grep '/$') || break
        printf '%s\n' "$nested" | while IFS= read -r folder; do
            git update-index --add --cacheinfo "100644,$blank,$folder.subsched-placeholder"
        done
    done
    # What a sparse checkout hides has not been deleted.
    with_their_index ls-files -t | sed -n 's/^S //p' | git update-index --skip-worktree --stdin 2>/dev/null || true
    git add --all
fi

# A file whose bytes are as committed is unchanged, whatever its attributes make of them, unless it was staged so.
git diff-index --cached --diff-filter=M "$head" | grep '^:\(100...\) \1 ' | grep -vxFf "$HOME/staged" >"$HOME/modified" || true
cut -f 2 "$HOME/modified" | git hash-object --no-filters --stdin-paths | paste -d ' ' - "$HOME/modified" |
    sed -n 's/^\([0-9a-f]*\) :\([0-9]*\) [0-9]* \1 [0-9a-f]* M/\2 \1/p' | git update-index --index-info

# An amend leaves the files alone, so history that was rewritten by nothing else has rewound nothing.
only_amended() {
    their_git log --walk-reflogs --format='%H %gs' HEAD -- >"$HOME/moves" 2>/dev/null || return 1
    grep -q '^[0-9a-f]* commit (amend)' "$HOME/moves" || return 1
    for commit in $(grep -v -e '^[0-9a-f]* commit' -e ' reset: moving to HEAD$' "$HOME/moves" | cut -d ' ' -f 1); do
        git merge-base --is-ancestor "$SEED" "$commit" || return 1
    done
}
if [ -z "$parent" ] || ! git merge-base --is-ancestor "$SEED" "$parent"; then
    if only_amended; then
        parent=$SEED
    elif git merge-base --is-ancestor "$SEED" "$(their_git rev-parse "refs/heads/$BRANCH" 2>/dev/null)" 2>/dev/null; then
        echo "$LEFT_BRANCH" >&2
    fi
fi

tree=$(git write-tree)
snapshot=$(git commit-tree "$tree" ${parent:+-p "$parent"} -m "$MESSAGE")
git update-ref refs/heads/snapshot "$snapshot"

git bundle create --quiet - "$SEED..refs/heads/snapshot"
