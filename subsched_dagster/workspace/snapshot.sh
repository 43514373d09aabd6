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
# Status 1 only says that something, such as an empty nested repository, cannot be added.
git -c core.bare=false add --all --ignore-errors || [ $? = 1 ]
# If the agent rewrote the history it was given, its result is kept as one commit on that history.
git merge-base --is-ancestor "$SEED" "$head" || head=$SEED
git update-ref refs/heads/snapshot "$(git commit-tree "$(git write-tree)" -p "$head" -m "$MESSAGE")"
git bundle create --quiet - "$SEED..refs/heads/snapshot"
