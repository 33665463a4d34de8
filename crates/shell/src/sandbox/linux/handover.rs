//! Passing a descriptor from a forked child to its parent.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixDatagram;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

const SPACE: usize = rustix::cmsg_space!(ScmRights(1));

pub(super) struct Handover(UnixDatagram, UnixDatagram);

impl Handover {
    pub(super) fn new() -> io::Result<Self> {
        UnixDatagram::pair().map(|(child, parent)| Self(child, parent))
    }

    /// This runs in a forked child.
    pub(super) fn send(&self, descriptor: &OwnedFd) -> io::Result<()> {
        let (mut space, descriptors) = ([MaybeUninit::uninit(); SPACE], [descriptor.as_fd()]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
        Ok(())
    }

    /// It fails at once if nothing was sent.
    pub(super) fn receive(self) -> io::Result<OwnedFd> {
        let mut space = [MaybeUninit::uninit(); SPACE];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        recvmsg(&self.1, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
        let received = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
            _ => None,
        });
        received.ok_or_else(|| io::Error::other("too many files are open"))
    }
}
