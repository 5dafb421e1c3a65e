//! A replica process for the fault test.

fn main() {
    // The mock's sockets are inherited, and would stay open here when its broker goes down.
    (3..8192).for_each(|descriptor| _ = nix::unistd::close(descriptor));
    craft_test_support::fault::replica(async |builder, url| builder.connect(url).await);
}
