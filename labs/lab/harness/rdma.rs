//! Which RDMA device a lab's `openib` uses: a real one if there is one, and else the emulated one.
//!
//! Invariant: the emulated device is never chosen in silence.

use glassmpi::mca::Source;

use super::{Bench, Job, params_of, setting};
use crate::Result;

const PROVIDER: &str = "btl_openib_provider";

impl Bench {
    /// Restricts a job to these BTLs, and sees to it that `openib` has a device.
    pub fn with_btls(&mut self, job: Job, btls: &str) -> Result<Job> {
        let wants_device = btls.split(',').any(|btl| ["openib", "verbs"].contains(&btl.trim()));
        let user_chose = setting(&params_of(&job.options)?, PROVIDER)?.source != Source::Default;
        let job = job.mca("btl", btls);
        Ok(if wants_device && !user_chose && !self.has_device()? {
            job.mca(PROVIDER, "soft")
        } else {
            job
        })
    }

    /// Finds out by trying, on the node where the ranks will run.
    fn has_device(&mut self) -> Result<bool> {
        if let Some(known) = self.has_rdma_device {
            return Ok(known);
        }
        self.expect(1);
        let job = Job::new(&self.cluster.on_one_node(1), "allgather --bytes 1");
        let works = self.attempt(&job.mca("btl", "openib"))?.succeeded();
        if !works {
            self.notice(
                "lab: no RDMA device works here (`glass doctor` says why), so openib is emulated",
            );
        }
        Ok(*self.has_rdma_device.insert(works))
    }
}

impl Job {
    /// Whether it uses the emulated device, which reaches only its own machine.
    pub fn is_soft(&self) -> bool {
        self.options.mca.chunks(2).any(|pair| pair == [PROVIDER, "soft"])
    }
}
