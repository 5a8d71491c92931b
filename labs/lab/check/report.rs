//! The grades, for a student and for a gradebook.

use glassmpi_launcher::row;
use glassmpi_launcher::table::{self, Format, Table};
use serde_json::{Value, json};

use super::supervisor::Failure;
use super::{Case, Exercise};
use crate::harness::wrap;

/// The version of what `--format json` prints.
const JSON_VERSION: u32 = 1;

pub struct Graded {
    pub exercise: &'static Exercise,
    /// For each case, how it failed.
    pub failures: Vec<Option<Failure>>,
}

impl Graded {
    pub fn passed(&self) -> bool {
        self.score() == self.failures.len()
    }

    fn score(&self) -> usize {
        self.failures.iter().filter(|failure| failure.is_none()).count()
    }

    fn cases(&self) -> impl Iterator<Item = (&Case, Option<&Failure>)> {
        self.exercise.cases.iter().zip(self.failures.iter().map(Option::as_ref))
    }

    fn to_json(&self) -> Value {
        let case = |(case, failure): (&Case, Option<&Failure>)| {
            let (passed, hint) = (failure.is_none(), failure.map(|it| self.hint(case, it)));
            json!({"case": case.name, "passed": passed, "failure": failure, "hint": hint})
        };
        json!({
            "exercise": self.exercise.name,
            "passed": self.passed(),
            "score": self.score(),
            "out_of": self.failures.len(),
            "cases": self.cases().map(case).collect::<Value>(),
        })
    }

    fn hint(&self, case: &Case, failure: &Failure) -> String {
        let name = self.exercise.name;
        if is_unwritten(failure) {
            format!("Write that part. The book's page is book/src/exercises/{name}.md.")
        } else {
            case.hint.into()
        }
    }

    /// Each failure, except that one `todo!` stands for all.
    fn explanations(&self) -> Vec<String> {
        let (mut texts, mut has_shown_todo) = (Vec::new(), false);
        for (case, failure) in self.cases().filter_map(|(case, it)| Some((case, it?))) {
            if is_unwritten(failure) && std::mem::replace(&mut has_shown_todo, true) {
                continue;
            }
            let mut text = format!("{}, {}:\n", self.exercise.name, case.name);
            let mut printed = failure.printed.clone();
            printed.dedup();
            let printed = printed.iter().map(|line| ("printed", line.clone()));
            let problem = if is_unwritten(failure) { "it met a todo!" } else { &failure.problem };
            let lines = [("trial", wrap(&failure.trial)), ("problem", wrap(problem))];
            let hint = ("hint", wrap(&self.hint(case, failure)));
            for (label, words) in lines.into_iter().chain(printed).chain([hint]) {
                text +=
                    &format!("  {label:8} {}\n", words.trim_end().replace('\n', "\n           "));
            }
            texts.push(text);
        }
        texts
    }
}

fn is_unwritten(failure: &Failure) -> bool {
    failure.printed.iter().any(|line| line.contains("not yet implemented"))
}

pub fn render(graded: &[Graded], answers: &str, format: Format) -> String {
    let score: usize = graded.iter().map(Graded::score).sum();
    let out_of: usize = graded.iter().map(|one| one.failures.len()).sum();
    let mut table = Table::new([("exercise", "exercise"), ("case", "case"), ("passed", "passed")]);
    for one in graded {
        for (case, failure) in one.cases() {
            table.push(row![one.exercise.name, case.name, failure.is_none()]);
        }
    }
    match format {
        Format::Csv => table.render(format),
        Format::Json => {
            let document = json!({
                "version": JSON_VERSION,
                "answers": answers,
                "passed": score == out_of,
                "score": score,
                "out_of": out_of,
                "exercises": graded.iter().map(Graded::to_json).collect::<Value>(),
            });
            format!("{document:#}\n")
        }
        Format::Table => {
            let mut parts = vec![table.render(format)];
            parts.extend(graded.iter().flat_map(Graded::explanations));
            parts.push(format!("{score} of {out_of} cases passed (answers: {answers}).\n"));
            table::printable(&parts.join("\n"))
        }
    }
}
