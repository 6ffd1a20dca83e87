//! Condition types and reasons. They are closed sets, so a sentence cannot be given as a reason.

/// A condition's type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    SourceValid,
    TargetValid,
    Uploaded,
    ImageAvailable,
    Complete,
}

macro_rules! reasons {
    ($($stage:ident: $($reason:ident),+;)+) => {
        /// Why a condition is false. Each reason belongs to one [`Stage`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Reason {
            $($($reason,)+)+
        }

        impl Reason {
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$reason => stringify!($reason),)+)+
                }
            }

            pub fn stage(self) -> Stage {
                match self {
                    $($(Self::$reason)|+ => Stage::$stage,)+
                }
            }
        }

        impl Stage {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$stage => stringify!($stage),)+
                }
            }
        }
    };
}

// Users script against these. All are VM Operator's, except `InvalidSpec`.
reasons! {
    SourceValid:
        SourceVirtualMachineNotExist,
        SourceVirtualMachineNotCreated,
        SourceVirtualMachineUnsupportedEncryption;
    TargetValid:
        TargetContentLibraryNotExist,
        TargetContentLibraryNotWritable,
        TargetContentLibraryNotReady,
        TargetContentLibraryFailedQuotaCheck,
        TargetContentLibraryIncompatibleStorageClass,
        TargetItemAlreadyExists;
    Uploaded: NotStarted, Queued, Uploading, ItemIDInvalid, UploadFailure;
    ImageAvailable: VirtualMachineImageNotFound;
    Complete:
        HasNotBeenUploaded,
        ImageUnavailable,
        Fatal,
        VirtualMachinePublishRequestsPending,
        InvalidSpec;
}
