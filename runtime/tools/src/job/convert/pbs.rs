//! The two other dialects of PBS: Torque's and NCI's. Most settings are the same in all three.

use super::{Converter, Dialect, megabytes};
use crate::job::resources::Chunk;
use crate::job::script::{Setting, quoted};

impl Converter<'_> {
    /// The options for nodes and CPUs, and for the memory that was asked for by the chunk.
    pub(super) fn pbs_shape(&mut self) -> Vec<String> {
        let request = self.request;
        let (nodes, cpus) = (request.total(|_| 1), request.total(|chunk| chunk.cpus));
        let shape = match self.to {
            Dialect::Torque if request.selected.is_empty() => format!("procs={cpus}"),
            Dialect::Torque if self.is_packed() => format!("nodes=1:ppn={cpus}"),
            Dialect::Torque => {
                let each = request
                    .selected
                    .iter()
                    .map(|chunk| format!("{}:ppn={}", chunk.count, chunk.cpus));
                format!("nodes={}", each.collect::<Vec<_>>().join("+"))
            }
            _ if nodes == 1 || self.is_packed() => format!("ncpus={cpus}"),
            _ => {
                if self.cores_per_node.is_none() {
                    self.notices.push(format!(
                        "NCI may put all {cpus} CPUs on one node; to keep {nodes} nodes, give \
                         --cores-per-node (48 on Gadi)"
                    ));
                }
                format!("ncpus={}", cpus.max(nodes * self.cores_per_node.unwrap_or(0)))
            }
        };
        let ranks = request.total(Chunk::slots);
        if ranks != cpus {
            self.notices.push(format!(
                "the job will have a slot for each CPU, not {ranks}; give mpirun -np and -npernode"
            ));
        }
        let memory = self.memory_of_chunks().map(|bytes| format!("-l mem={}mb", megabytes(bytes)));
        [format!("-l {shape}")].into_iter().chain(memory).collect()
    }

    /// The options that mean the same as `setting`, if there are any.
    pub(super) fn pbs_options(&self, setting: &Setting) -> Option<Vec<String>> {
        let (value, to_torque) = (quoted(&setting.value), self.to == Dialect::Torque);
        Some(match setting.name.as_str() {
            "place" if self.is_exclusive() && to_torque => vec!["-n".into()],
            "place" if self.is_exclusive() => return None,
            "place" => vec![],
            // `finish_for_pbs` sees to the folder.
            "wd" => vec![],
            "-P" if to_torque => vec![format!("-A {value}")],
            "-A" if !to_torque => vec![format!("-P {value}")],
            "-J" if to_torque => vec![format!("-t {value}")],
            "-J" | "-t" | "-d" | "-w" if !to_torque => return None,
            "jobfs" | "storage" | "mpiprocs" if to_torque => return None,
            _ => vec![setting.to_string()],
        })
    }

    /// Adds what the new scheduler needs to be told, after the last directive.
    pub(super) fn finish_for_pbs(&mut self) {
        if self.to == Dialect::Nci {
            self.add_directive("-l wd");
            if self.request.memory.or(self.memory_of_chunks()).is_none() {
                self.notices.push("no memory is asked for; at NCI, add #PBS -l mem=...".into());
            }
        } else if self.request.get("wd").is_some() {
            self.lines.push("cd \"$PBS_O_WORKDIR\" || exit".into());
        }
    }
}
