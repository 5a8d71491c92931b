//! The book's list of C functions, `mpi.h`, the library and the C tests all agree.

use std::collections::BTreeSet;
use std::fs;

use crate::c_programs::PROGRAMS;
use crate::support::{Scratch, programs_folder, repository};

type Names = BTreeSet<String>;

fn read(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// The functions in the table of the book's reference page.
fn listed() -> Names {
    let page = read("book/src/reference/c-support.md");
    let table = page.split("\n## ").find(|section| section.starts_with("Functions")).unwrap();
    let rows = table.lines().filter(|line| line.starts_with('|'));
    let names: Names = rows
        .flat_map(|row| row.split('`').skip(1).step_by(2))
        .map(|name| format!("MPI_{name}"))
        .collect();
    assert!(names.contains("MPI_Allgather"));
    names
}

fn under_both_names() -> Names {
    listed().into_iter().flat_map(|name| [format!("P{name}"), name]).collect()
}

#[track_caller]
fn assert_same(found: &Names, expected: &Names) {
    let (extra, missing) = (found - expected, expected - found);
    assert!(extra.is_empty() && missing.is_empty(), "extra: {extra:?}\nmissing: {missing:?}");
}

#[test]
fn the_library_exports_the_listed_functions_and_nothing_else() {
    let (scratch, library) = (Scratch::new(), programs_folder().join("deps/libmpi_abi.so"));
    let ran =
        scratch.command("nm --dynamic --defined-only --format=posix").arg(&library).succeeds();
    let exported = ran.stdout.lines().filter_map(|line| line.split(' ').next()).map(Into::into);
    assert_same(&exported.collect(), &under_both_names());
    let ran = scratch.command("readelf --dynamic").arg(library).succeeds();
    assert!(ran.stdout.contains("[libmpi_abi.so.1]"), "{ran}");
}

#[test]
fn the_header_declares_them_and_nothing_else() {
    let header = read("runtime/c-abi/include/mpi.h");
    let declared = header.lines().filter_map(|line| match words(line).collect::<Vec<_>>()[..] {
        ["int" | "double" | "MPI_Aint", name, ..] if !line.starts_with(' ') => Some(name.into()),
        ["__typeof__", model, name] if name == format!("P{model}") => Some(name.into()),
        _ => None,
    });
    assert_same(&declared.collect(), &under_both_names());
}

#[test]
fn some_c_test_calls_each_of_them() {
    let scratch = Scratch::new();
    let names = PROGRAMS.iter().chain(&["special/fatal"]);
    let sources = names.map(|name| repository(&format!("tests/c/{name}.c")));
    scratch.command("mpicc -c").args(sources).succeeds();
    let ran = scratch.shell("nm --undefined-only *.o").succeeds();
    let called = words(&ran.stdout).filter(|word| word.starts_with("MPI_")).map(Into::into);
    assert_same(&called.collect(), &listed());
}

/// The library's constants are lines such as `const MPI_X: T = f(1);` or, in a table, `MPI_X = 1:`.
fn constant_in(line: &str) -> Option<(&str, i64)> {
    let (left, right) = line.trim().split_once(" = ")?;
    let number = |text: &str| text.parse().ok();
    if let Some(declaration) = left.strip_prefix("pub const ") {
        let value = right.rsplit('(').next()?.trim_end_matches([')', ';']);
        return Some((declaration.split(':').next()?, number(value)?));
    }
    let (value, rest) = right.split_once(':')?;
    let name = [left, rest].into_iter().flat_map(words).find(|word| word.starts_with("MPI_"))?;
    Some((name, number(value)?))
}

#[test]
fn the_header_has_the_values_of_the_library() {
    let scratch = Scratch::new();
    let source = scratch.command("grep -rh MPI_").arg(repository("runtime/c-abi/src")).succeeds();
    let constants = source.stdout.lines().filter_map(constant_in);
    let constants: Vec<_> = constants.filter(|(name, _)| name.starts_with("MPI_")).collect();
    for one_of_each_table in ["MPI_ANY_TAG", "MPI_COMM_WORLD", "MPI_ERR_TAG", "MPI_INT", "MPI_SUM"]
    {
        assert!(constants.iter().any(|(name, _)| *name == one_of_each_table), "{constants:?}");
    }
    let checks =
        constants.iter().map(|(name, value)| format!("EQUAL((intptr_t){name}, {value});\n"));
    let (harness, checks) = (repository("tests/c/check.h"), checks.collect::<String>());
    let program = format!(
        "#include {harness:?}\nint main(void) {{\n{checks}\
         EQUAL(sizeof(MPI_Status), 32); EQUAL(offsetof(MPI_Status, MPI_ERROR), 8); }}\n"
    );
    scratch.compile_c(scratch.write("values.c", program));
    scratch.command("./values").succeeds();
}

#[test]
fn every_constant_compiles_without_a_warning() {
    let header = read("runtime/c-abi/include/mpi.h");
    let names = header.lines().filter_map(|line| words(line.strip_prefix("#define ")?).next());
    let uses = names.filter(|name| name.starts_with("MPI_")).map(|name| format!("(void){name};\n"));
    let (scratch, uses) = (Scratch::new(), uses.collect::<String>());
    scratch.write("all.c", format!("#include <mpi.h>\nint main(void) {{\n{uses}return 0; }}\n"));
    for standard in ["c89", "c99", "c17"] {
        let flags = "-pedantic -Wall -Wextra -Werror -fsyntax-only";
        scratch.command(&format!("mpicc -std={standard} {flags} all.c")).succeeds();
    }
}
