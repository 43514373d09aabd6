# Prints a bundle of the workspace's commits since SEED, with one more for whatever is uncommitted.
# It changes nothing in the workspace, and works in a git directory of its own, so that no
# config or hook that the agent planted there takes part.
set -eu
head=$(git -c safe.directory='*' --git-dir=.git rev-parse --quiet --verify 'HEAD^{commit}') || head=$SEED

export GIT_DIR="$HOME/snapshot.git"
git init --quiet --bare --template=
mkdir -p "$GIT_DIR/info"
printf '%s' "$EXCLUDED" >"$GIT_DIR/info/exclude"
printf '%s\n' "$PWD/.git/objects" >"$GIT_DIR/objects/info/alternates"
export GIT_WORK_TREE="$PWD"

git read-tree "$head"
# A nested repository's files are ordinary files. git looks inside one only if the index has an entry there.
git -c core.quotePath=false ls-files --stage | sed -n 's/^160000 /0 /p' | git update-index --index-info
blank=$(git hash-object -w --stdin </dev/null)
for _ in 1 2 3 4 5; do
    nested=$(git -c core.quotePath=false ls-files --others --exclude-standard | grep '/$') || break
    printf '%s\n' "$nested" | while IFS= read -r folder; do
        git update-index --add --cacheinfo "100644,$blank,$folder.subsched-placeholder"
    done
done
git add --all
# If the agent rewrote the history it was given, its result is kept as one commit on that history.
git merge-base --is-ancestor "$SEED" "$head" || head=$SEED
git update-ref refs/heads/snapshot "$(git commit-tree "$(git write-tree)" -p "$head" -m "$MESSAGE")"
git bundle create --quiet - "$SEED..refs/heads/snapshot"
