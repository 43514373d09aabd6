# Runs after snapshot.sh, in the same shell. Names, on standard error, the work that the snapshot lacks: on a branch,
# in the stash, or on a detached HEAD here or in another worktree, or inside a submodule.
set +e
{
    their_git for-each-ref --format='%(objectname) the branch %(refname:short)' refs/heads
    their_git log --walk-reflogs --format='%H %gd' refs/stash --
    their_git log --walk-reflogs --format='%gs' HEAD -- |
        sed -n 's/^checkout: moving from \([0-9a-f]\{40\}\) .*/\1 the commit \1/p'
    their_git worktree list --porcelain | sed -n 's/^HEAD \(.*\)/\1 the commit \1/p'
} 2>/dev/null | awk '$1 !~ /^0+$/ && !seen[$1]++' | while read -r commit name; do
    git merge-base --is-ancestor "$commit" "$SEED" && continue
    git merge-base --is-ancestor "$commit" "$snapshot" && continue
    # A stash keeps its new files in a third parent.
    for part in "$commit" $(git rev-parse --quiet --verify "$commit^3"); do
        merged=$(git merge-tree --write-tree --allow-unrelated-histories "$snapshot" "$part")
        [ "$merged" = "$tree" ] || { echo "$ASIDE$name" >&2; break; }
    done
done

# Succeeds if the submodule $1 has work that its source lacks. $2 is the commit that it was given, and $3 what to ignore.
has_own_work() (
    unset GIT_DIR GIT_WORK_TREE
    [ -e "./$1/.git" ] || { [ -n "$(ls -A "./$1" 2>/dev/null)" ]; exit; }
    inside() { git -c safe.directory='*' -C "./$folder" "$@"; }
    folder=$1 given=$2
    case $3 in
        dirty | all) changes= ;;
        untracked) changes=$(inside status --porcelain --untracked-files=no) || exit 0 ;;
        *) changes=$(inside status --porcelain --untracked-files=normal) || exit 0 ;;
    esac
    commits=$(inside rev-list -1 --ignore-missing --all --not --remotes --tags $given) || exit 0
    [ -n "$changes$commits" ]
)
git ls-files --stage | gitlinks | while IFS=$tab read -r commit path; do
    # As in git, `ignore` in .gitmodules says that a build changes files there.
    git cat-file blob "$SEED:.gitmodules" >"$HOME/gitmodules" 2>/dev/null
    key=$(git config --file "$HOME/gitmodules" --name-only --fixed-value --get-regexp '\.path$' "$path" 2>/dev/null)
    ignore=$(git config --file "$HOME/gitmodules" "${key%.path}.ignore" 2>/dev/null)
    if has_own_work "$path" "$(git rev-parse --quiet --verify "$SEED:$path")" "$ignore" </dev/null 2>/dev/null; then
        printf '%sthe submodule %s (undo it there, as only a person can change that repository)\n' "$ASIDE" "$path" >&2
    fi
done
exit 0
