pub async fn borrow_while_suspended() -> u32 {
    let level = 1;
    let gauge = &level;
    std::future::pending::<()>().await;
    *gauge
}

pub async fn write_after_resuming() -> u32 {
    let mut level = 1;
    let gauge = &level;
    std::future::pending::<()>().await;
    level = 2; // error: loan
    *gauge
}
