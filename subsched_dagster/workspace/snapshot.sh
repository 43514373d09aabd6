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
with_their_index diff-index --cached --ignore-submodules=none "$head" >"$HOME/staged"

# A Git LFS file becomes its pointer, and the host takes the content. git-lfs would copy it all to the temporary folder.
cat >"$GIT_DIR/pointer.sh" <<'END'
set -eu
size=$(($(wc -c <"./$1")))
if [ "$size" = 0 ] || { [ "$size" -lt 1024 ] && head -n 1 "./$1" | grep -q '^version https://.*/spec/v1'; }; then
    exec cat "./$1"
fi
sum=$(sha256sum <"./$1" 2>/dev/null || shasum -a 256 <"./$1")
printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "${sum%% *}" "$size"
END
printf '[filter "lfs"]\nclean = sh \\"$HOME/snapshot.git/pointer.sh\\" %%f\nrequired = true\n' >>"$GIT_DIR/config"
# These reach the git that looks into a submodule.
export GIT_CONFIG_COUNT=2 GIT_CONFIG_KEY_0=lfs.storage GIT_CONFIG_VALUE_0="$HOME/lfs"
export GIT_CONFIG_KEY_1=core.fsmonitor GIT_CONFIG_VALUE_1=false GIT_OPTIONAL_LOCKS=0
# Those that their index knows to be untouched are not read again.
with_their_index ls-files -v -- ':(attr:filter=lfs)' | sed -n 's/^H //p' >"$HOME/large"
if [ -s "$HOME/large" ] && GIT_INDEX_FILE="$PWD/.git/index" git diff-files --name-only --ignore-submodules >"$HOME/touched"; then
    cut -f 2 "$HOME/staged" >>"$HOME/touched"
    grep -vxFf "$HOME/touched" "$HOME/large" | git update-index --assume-unchanged --stdin
fi

# Print "COMMIT<tab>PATH" for each submodule in a listing of an index.
gitlinks() { sed -n 's/^160000 \([0-9a-f]*\) 0/\1/p'; }
tab=$(printf '\t')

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
    # A submodule is what SEED has as one, or what .gitmodules names.
    {
        git ls-tree -r "$SEED" | grep '^160000 ' | cut -f 2
        git config --no-includes --file .gitmodules -z --get-regexp '^submodule\..*\.path$' 2>/dev/null |
            tr '\n\0' '\t\n' | cut -f 2
    } >"$HOME/submodules" || true
    # Any other nested repository's files are ordinary files. git looks inside one only if the index has an entry there.
    git ls-files --stage | gitlinks | while IFS=$tab read -r commit path; do
        grep -qxF -e "$path" "$HOME/submodules" || printf '0 %s\t%s\n' "$commit" "$path"
    done | git update-index --index-info
    sed 's,$,/,' "$HOME/submodules" >"$HOME/submodule-folders"
    blank=$(git hash-object -w --stdin </dev/null)
    for _ in 1 2 3 4 5; do
        nested=$(git ls-files --others --exclude-standard | grep '/$' | grep -vxFf "$HOME/submodule-folders") || break
        printf '%s\n' "$nested" | while IFS= read -r folder; do
            git update-index --add --cacheinfo "100644,$blank,$folder.subsched-placeholder"
        done
    done
    # What a sparse checkout hides has not been deleted.
    with_their_index ls-files -t | sed -n 's/^S //p' | git update-index --skip-worktree --stdin 2>/dev/null || true
    git add --all
    # A pointer may have been moved in the index alone, to a commit that the submodule's folder lacks.
    with_their_index ls-files --stage | gitlinks | while IFS=$tab read -r commit path; do
        found=$(git rev-parse --quiet --verify ":0:$path") || continue
        [ "$found" != "$(git rev-parse --quiet --verify "$SEED:$path")" ] || printf '160000 %s\t%s\n' "$commit" "$path"
    done >"$HOME/pointers"
    git update-index --index-info <"$HOME/pointers"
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
