# Runs after snapshot.sh, in the same shell. Names, on standard error, the work that the snapshot lacks: on a branch,
# in the stash, or on a detached HEAD here or in another worktree.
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
exit 0
