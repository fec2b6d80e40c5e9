plugins { alias(libs.plugins.android.library) }

android {
    namespace = "dev.edgeattn"
    compileSdk = 36
    defaultConfig.minSdk = 28
}
