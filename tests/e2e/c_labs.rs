//! The programs of `labs/c`, and tracing a C program.

use crate::support::{Scratch, repository};

/// The C sort, as `./bucket_sort`. Without the `./`, that name is the Rust one's.
fn with_c_sort() -> Scratch {
    let scratch = Scratch::new();
    scratch.compile_c(repository("labs/c/bucket_sort.c"));
    scratch
}

/// The words of a report, without its measurements, or the remarks that only the Rust sort makes.
fn form_of(report: &str) -> Vec<String> {
    let is_figure = |word: &&str| word.chars().all(|letter| "0123456789.-+".contains(letter));
    let title = report.lines().next().unwrap();
    let rest = report[report.find(" repetition |").unwrap()..].split_whitespace();
    [title].into_iter().chain(rest.filter(|word| !is_figure(word))).map(Into::into).collect()
}

#[test]
fn the_c_sort_gives_the_output_of_the_rust_sort() {
    let scratch = with_c_sort();
    for (ranks, words) in [
        (1, "1 --reps 1"),
        (2, "0"),
        (3, "20000"),
        (3, "5000 --distribution equal"),
        (4, "2e4 --distribution skewed --reps 3"),
    ] {
        let [rust, c] =
            [("bucket_sort", "rust.txt"), ("./bucket_sort", "c.txt")].map(|(sort, file)| {
                let line =
                    format!("mpirun --oversubscribe -np {ranks} {sort} {words} --output {file}");
                (form_of(&scratch.command(&line).succeeds().stdout), scratch.read(file))
            });
        assert_eq!(c.0, rust.0);
        assert!(c.1 == rust.1, "different keys from {words}");
    }
    for words in ["-5", "1.5", "1e30", "--reps 0", "--reps", "--distribution odd"] {
        let culprit = words.split(' ').next_back().unwrap();
        scratch.command(&format!("./bucket_sort {words}")).fails_saying(&[culprit, "usage"]);
    }
}

#[test]
fn calls_are_counted_when_linked_in_or_preloaded() {
    let scratch = with_c_sort();
    let [sort, counter] =
        ["bucket_sort", "count_calls"].map(|name| repository(&format!("labs/c/{name}.c")));
    scratch.command("mpicc -Wall -Wextra -Werror -o counted").args([&sort, &counter]).succeeds();
    scratch.command("mpicc -shared -fPIC -o count.so").arg(counter).succeeds();
    for program in ["./counted", "-x LD_PRELOAD=./count.so ./bucket_sort"] {
        let ran = scratch
            .command(&format!("mpirun --oversubscribe -np 3 {program} 100 --reps 5"))
            .succeeds();
        let row = ran.stdout.lines().find(|line| line.starts_with("MPI_Alltoall "));
        let row: Vec<_> = row.unwrap_or_default().split_whitespace().collect();
        // Three ranks, five times, each with an int for each rank.
        assert_eq!(row, ["MPI_Alltoall", "15", "180"], "{ran}");
    }
}

#[test]
fn a_call_path_starts_at_the_line_of_c() {
    let scratch = with_c_sort();
    scratch.command("mpirun --oversubscribe -np 2 --trace sort.json ./bucket_sort 1000").succeeds();
    let source = std::fs::read_to_string(repository("labs/c/bucket_sort.c")).unwrap();
    for call in ["MPI_Alltoall", "MPI_Gather", "MPI_Barrier"] {
        let ran = scratch.command("glass path sort.json --format json --call").arg(call).succeeds();
        let steps: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        let place = steps[0]["place"].as_str().unwrap_or_default();
        let line = place.split_once("labs/c/bucket_sort.c:").unwrap_or_else(|| panic!("{ran}")).1;
        let line = source.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap();
        assert!(line.contains(&format!("{call}(")), "{line}\n{ran}");
    }
}
