//! What runs outside a sandbox on its behalf: the proxy, and the answers to its system calls.

use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use rustix::io::Errno;
use windlass_process::Process;

use super::looks::Looks;
use super::namespaces::Entrance;
use super::network::{Network, PROXY_PORT};
use super::policy::Policy;
use super::repositories::Repositories;
use super::syscalls::{self, Reply, Syscall};
use super::{git_config, proxy};
use crate::background::{self, Task};
use crate::incidents::{Incidents, Weight};
use crate::limits::Limits;
use crate::usage::Usage;

pub(super) struct Supervisor {
    services: Arc<Services>,
    /// `None` if the system does not let us see all that commands do. Then each is taken to look.
    looks: Option<Looks>,
    _tasks: Vec<Task>,
}

struct Services {
    keeper: i32,
    /// `None` where commands have the host's.
    network: Option<Arc<Network>>,
    repositories: Arc<Repositories>,
    incidents: Arc<Incidents>,
    limits: Option<Limits>,
    has_missed_a_bind: AtomicBool,
    only_the_sandbox: String,
}

impl Supervisor {
    /// `calls` is the listener of the keeper's seccomp filter, if it could have one.
    pub(super) fn start(
        policy: &Arc<Policy>,
        entrance: &Arc<Entrance>,
        calls: Option<OwnedFd>,
        repositories: Arc<Repositories>,
        incidents: Arc<Incidents>,
    ) -> io::Result<Self> {
        let (keeper, mut tasks) = (entrance.keeper, vec![]);
        let network = (!policy.network)
            .then(|| Arc::new(Network::new(policy.clone(), entrance.clone(), incidents.clone())));
        if let Some(network) = network.clone() {
            let _there = background::runtime()?.enter();
            let listener = network.listen((Ipv4Addr::LOCALHOST, PROXY_PORT).into())?;
            tasks.push(Task::spawn(proxy::serve(listener, network))?);
        }
        let can_read_calls =
            calls.is_some() && fs::File::open(format!("/proc/{keeper}/mem")).is_ok();
        if let Some(network) = network.clone().filter(|_| !can_read_calls) {
            background::runtime()?.block_on(network.open_allowed());
            tasks.push(Task::spawn(network.keep_allowed_open())?);
        }
        let looks = Looks::start(keeper, !policy.network).ok().filter(|_| can_read_calls);
        let only_the_sandbox = format!(
            "Commands see only the sandbox's own processes{}, not the host's. To look at the host, {}.",
            if policy.network { "" } else { " and ports" },
            if policy.read_only { "ask the user" } else { "use `outside_sandbox: true`" },
        );
        let services = Arc::new(Services {
            keeper,
            network,
            repositories,
            incidents,
            limits: policy.limits,
            has_missed_a_bind: AtomicBool::new(!can_read_calls),
            only_the_sandbox,
        });
        if let Some(calls) = calls {
            let services = services.clone();
            let answer = move |caller, call| services.clone().answer(caller, call);
            tasks.push(syscalls::serve(calls, &git_config::FILE_NAMES, answer)?);
        }
        Ok(Self { services, looks, _tasks: tasks })
    }

    pub(super) fn network(&self) -> Option<&Network> {
        self.services.network.as_deref()
    }

    pub(super) fn command_starts(&self) {
        if self.looks.as_ref().is_some_and(Looks::take) {
            self.services.has_looked();
        }
        self.network().map(Network::command_starts);
    }

    /// `names_a_process` stands for a look that the kernel does not show us, such as a `stat`.
    pub(super) fn command_ends(&self, names_a_process: bool) {
        if self.looks.as_ref().is_none_or(Looks::take) || names_a_process {
            self.services.has_looked();
        }
        if let Some(network) = self.network() {
            network.check_servers(!self.services.has_missed_a_bind.load(Ordering::Relaxed));
        }
    }
}

impl Services {
    async fn answer(self: Arc<Self>, caller: i32, call: Syscall) -> Reply {
        match (call, &self.network) {
            (Syscall::Bind(protocol, address), Some(network)) => {
                return network.bind(protocol, address).await;
            }
            (Syscall::Connect(address), Some(network)) => network.connect(address).await,
            (Syscall::Rename { from, to }, _) => {
                let rename = move || self.repositories.rename(&from, &to);
                return tokio::task::spawn_blocking(rename).await.unwrap_or(Reply::Proceed);
            }
            (Syscall::UnreadBind, _) => self.has_missed_a_bind.store(true, Ordering::Relaxed),
            (Syscall::Allocate(file, bytes), _) => {
                if let Some(text) = self.limits.and_then(|limits| limits.refuses(&file, bytes)) {
                    self.incidents.record(Weight::Explained, text);
                    return Reply::Fail(Errno::NOSPC);
                }
            }
            (Syscall::Signal(pid), _) => self.signal(caller, pid),
            (Syscall::ListSockets, _) => self.has_looked(),
            (Syscall::Bind(..) | Syscall::Connect(_), None) => {}
        }
        Reply::Proceed
    }

    fn has_looked(&self) {
        self.incidents.record(Weight::Doubtful, self.only_the_sandbox.clone());
    }

    /// "No such process" would be false if the host has one of that number.
    fn signal(&self, caller: i32, pid: i32) {
        if fs::exists(format!("/proc/{}/root/proc/{pid}", self.keeper)).unwrap_or(true) {
            return;
        }
        // The kernel's own threads have no memory. The keeper's subshells have its arguments.
        let arguments = |pid: i32| Process::find(pid.cast_unsigned()).map(|it| it.command_line());
        if let Some(Usage { name, resident_bytes: 1.., .. }) = Usage::of(pid.cast_unsigned())
            && arguments(caller) != arguments(self.keeper)
        {
            let text = format!(
                "Pid {pid} is `{name}` on the host, out of reach. {}",
                self.only_the_sandbox
            );
            self.incidents.record(Weight::Missed, text);
        }
    }
}
