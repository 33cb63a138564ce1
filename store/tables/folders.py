"""The working folders, their repositories, and the projects that they make.

A record's `project` is its folder's last name. What is published or forwarded takes the name of the
folder's repository instead. The table outlives a rebuild, since a deleted worktree can no longer
say whose it was.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from buddyledger.model.fields import MAX_LABEL
from buddyledger.model.records import Observation
from buddyledger.store import rows
from buddyledger.store.engine import Connection, literal

# A folder's `repository` is empty if it has none, and NULL until that has been looked for.
_PROJECTS = f"""
    SELECT folder, nullif(repository, '') AS repository,
        coalesce(nullif(repository, ''), folder) AS top,
        if(repository != '', left(split_part(repository, '/', -1), {MAX_LABEL}), project) AS project
    FROM folders
"""


def note_folders(db: Connection, observations: Sequence[Observation]) -> None:
    if seen := {o.folder: o.project for o in observations if o.folder and o.project}:
        with rows.as_table(db, {"folder": list(seen), "project": list(seen.values())}):
            db.execute("INSERT INTO folders BY NAME FROM batch ANTI JOIN folders USING (folder)")


def copy_known(source: Connection, db: Connection, folders: Collection[str]) -> None:
    """Take these folders' repositories from another store, since they may not be on this disk."""
    names = ("folder", "project", "repository")
    known = source.execute(f"SELECT {', '.join(names)} FROM folders WHERE repository != ''")
    if found := [row for row in known.fetchall() if row[0] in folders]:
        with rows.as_table(db, rows.transposed(names, found)):
            db.execute("INSERT INTO folders BY NAME FROM batch ANTI JOIN folders USING (folder)")


def drop_unused_folders(db: Connection, folders: Collection[str]) -> None:
    if folders:
        with rows.as_table(db, {"folder": list(folders)}):
            db.execute("""
                DELETE FROM folders WHERE folder IN (
                    WITH named AS MATERIALIZED (FROM batch)
                    FROM named EXCEPT
                    SELECT DISTINCT folder FROM observations SEMI JOIN named USING (folder)
                )
            """)


def drop_all_unused(db: Connection) -> None:
    db.execute("""DELETE FROM folders WHERE folder IN
        (SELECT folder FROM folders EXCEPT SELECT DISTINCT folder FROM observations)""")


def renamed_projects(db: Connection) -> dict[str, str]:
    """The project of each folder whose repository has another name than the folder."""
    query = f"""SELECT folder, p.project FROM ({_PROJECTS}) AS p JOIN folders AS f USING (folder)
        WHERE p.project != f.project"""
    return dict(db.execute(query).fetchall())


def distinct_names(db: Connection) -> dict[str, str]:
    """For projects that share their last name, the shortest ends of their paths that differ."""
    query = f"""SELECT list(DISTINCT top) FROM ({_PROJECTS}) WHERE project != '~'
        GROUP BY project HAVING count(DISTINCT top) > 1"""
    names: dict[str, str] = {}
    for (folders,) in db.execute(query).fetchall():
        depth = 1
        while folders:
            depth += 1
            by_end = defaultdict(list)
            for folder in folders:
                by_end["/".join(folder.split("/")[-depth:])].append(folder)
            names |= {same[0]: end for end, same in by_end.items() if len(same) == 1}
            folders = [folder for same in by_end.values() if len(same) > 1 for folder in same]
    return dict(sorted(names.items()))


def projects_sql(names: dict[str, str]) -> str:
    """Each `folder` with its `project` as it is published, given the `distinct_names`."""
    listed = ", ".join(f"({literal(top)}, {literal(name)})" for top, name in names.items())
    return f"""SELECT folder, repository, coalesce(name, project) AS project FROM ({_PROJECTS})
        LEFT JOIN (VALUES {listed or "(NULL::VARCHAR, NULL::VARCHAR)"}) AS named(top, name)
        USING (top)"""
